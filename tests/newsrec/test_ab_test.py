"""Simulated experiments, looked at every hour. Readers differ widely, and come back."""

import numpy as np
import pytest

from newsrec.evaluation.ab_test import Totals, compare, is_split_wrong

HOURS = 168


def totals(exposures, clicks):
    terms = exposures > 0, exposures, clicks, exposures**2, clicks**2, exposures * clicks
    return Totals(*(int(term.sum()) for term in terms))


def looks(seed, share, gain=0.0, readers=2_000, actual_share=None):
    """Yield the comparison after each hour of a week."""
    rng = np.random.default_rng(seed)
    is_challenger = rng.random(readers) < (actual_share or share)
    rate = rng.beta(2, 30, readers) * (1 + gain * is_challenger)
    habit, (exposures, clicks) = rng.lognormal(size=readers), np.zeros((2, readers), np.int64)
    for _ in range(HOURS):
        visitors = rng.choice(readers, readers // 30, False, habit / habit.sum())
        exposures[visitors] += 10
        clicks[visitors] += rng.binomial(10, rate[visitors])
        yield compare(
            *(totals(exposures[arm], clicks[arm]) for arm in (~is_challenger, is_challenger)), share
        )


@pytest.mark.parametrize("share", [0.5, pytest.param(0.1, marks=pytest.mark.slow)])
def test_equal_models_seldom_ever_have_a_winner(share):
    verdicts = [{look.verdict for look in looks(seed, share)} for seed in range(200)]
    assert all("undecided" in own for own in verdicts)
    assert sum(bool(own & {"better", "worse"}) for own in verdicts) <= 10
    assert sum("invalid" in own for own in verdicts) <= 2


@pytest.mark.parametrize(("gain", "verdict"), [(0.1, "better"), (-0.1, "worse")])
def test_a_tenth_more_or_less_is_found(gain, verdict):
    for seed in range(3):
        found = next(
            look for look in looks(seed, 0.5, gain, 50_000) if look.verdict in ("better", "worse")
        )
        assert found.verdict == verdict
        assert found.interval[0] < gain * 2 / 32 < found.interval[1]


def test_one_eager_reader_wins_nothing():
    usual = np.full(1000, 10), np.arange(1000) % 2
    with_bot = np.append(usual[0], 5000), np.append(usual[1], 5000)
    assert compare(totals(*usual), totals(*with_bot), 0.5).verdict == "undecided"


def test_a_wrong_split_voids_the_verdict():
    assert list(looks(0, 0.5, 0.5, actual_share=0.4))[-1].verdict == "invalid"
    assert not is_split_wrong(0, 0, 0.1) and not is_split_wrong(9_050, 950, 0.1)
    assert is_split_wrong(200, 0, 0.1)
