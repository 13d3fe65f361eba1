import numpy as np
import pytest

from newsrec.evaluation.evaluator import GROUPS
from newsrec.evaluation.significance import paired_test

READERS = np.random.default_rng(0).uniform(0.3, 0.9, GROUPS)


def runs(*shifts):
    return [np.stack([READERS + shift, np.ones(GROUPS)], 1) for shift in shifts]


def test_a_small_steady_gain_is_found_because_readers_are_paired():
    difference, p = paired_test(runs(0.0050, 0.0051, 0.0049), runs(0, 0.0001, -0.0001))
    assert difference == pytest.approx(0.005)
    assert p < 0.001


def test_a_gain_within_the_spread_of_seeds_is_not():
    assert paired_test(runs(0.03, -0.01, 0.01), runs(0.02, -0.02, 0))[1] > 0.3
    assert paired_test(runs(0.01), runs(0.02, -0.02, 0))[1] > 0.3


def test_single_seeds_give_no_p_value():
    assert paired_test(runs(0.1), runs(0))[1] is None
