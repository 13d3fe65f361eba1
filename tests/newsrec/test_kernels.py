import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from newsrec.kernels.listing import top


@given(st.integers(1, 700), st.integers(1, 90), st.sampled_from([-np.inf, 3.0]), st.integers(0, 99))
def test_top_equals_a_sort_in_which_later_places_win_ties(size, count, floor, seed):
    rng = np.random.default_rng(seed)
    values, allowed = rng.integers(size // 4 + 2, size=size), rng.random(size) < rng.random()
    order = np.argsort(values, kind="stable")[::-1]
    expected = order[(allowed & (values > floor))[order]][:count].tolist()
    found = top(values[None].astype(np.float32), allowed, np.array([count]), np.array([floor]))
    assert found[0].tolist() == expected + [-1] * (count - len(expected))
