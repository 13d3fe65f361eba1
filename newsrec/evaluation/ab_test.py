"""Comparing two arms' click rates, in a way that stays valid however often one looks.

The interval is the normal-mixture confidence sequence of Robbins (1970). Readers are the
independent units, so the variance of a rate comes from their totals, by the delta method.
"""

import math
from typing import Literal, NamedTuple

from scipy.special import betaln

ALPHA = 0.05
"""At most this share of tests of equal models ever has a winner."""
TYPICAL_GAIN = 0.1
"""The relative difference that the test finds soonest. Any value keeps it valid."""
LEAST_READERS, LEAST_CLICKS = 100, 50
"""What each arm needs, at the common click rate, before its rate is near enough to normal."""
SPLIT_ALPHA = 0.001
Verdict = Literal["too early", "undecided", "better", "worse", "invalid"]


class Totals(NamedTuple):
    """Sums over independent units: readers, or else lists."""

    units: int = 0
    exposures: int = 0
    clicks: int = 0
    exposures_squared: int = 0
    clicks_squared: int = 0
    products: int = 0

    @property
    def rate(self) -> float | None:
        return self.clicks / self.exposures if self.exposures else None

    @property
    def variance(self) -> float:
        """The variance of `rate`. It needs two units."""
        rate = self.clicks / self.exposures
        residuals = (
            self.clicks_squared - 2 * rate * self.products + rate**2 * self.exposures_squared
        )
        return max(residuals, 0) / self.exposures**2 * self.units / (self.units - 1)

    def interval(self) -> tuple[float, float] | None:
        """Return a plain 95% interval of the rate, or None if there is too little for one."""
        if min(self.units, self.clicks) < 10 or (rate := self.rate) is None:
            return None
        margin = 1.96 * math.sqrt(self.variance)
        return max(rate - margin, 0), min(rate + margin, 1)


class Comparison(NamedTuple):
    verdict: Verdict
    difference: float | None = None
    """The challenger's click rate less the control's."""
    interval: tuple[float, float] | None = None


def is_split_wrong(control: int, challenger: int, share: float) -> bool:
    """Return whether these numbers of readers cannot have come from that share.

    The ratio of the likelihoods, under a uniform prior and under `share`, is a martingale. So this
    test too may be repeated at will.
    """
    expected = challenger * math.log(share) + control * math.log1p(-share)
    return bool(betaln(challenger + 1, control + 1) - expected > -math.log(SPLIT_ALPHA))


def compare(control: Totals, challenger: Totals, share: float) -> Comparison:
    if is_split_wrong(control.units, challenger.units, share):
        return Comparison("invalid")
    arms = control, challenger
    both = Totals(*map(sum, zip(*arms, strict=True)))
    rate = both.rate or 0
    if any(arm.units < LEAST_READERS or arm.exposures * rate < LEAST_CLICKS for arm in arms):
        return Comparison("too early")
    # A small arm that has had bad luck also underrates its own variance. The pooled one does not.
    pooled = both.variance * both.units * (1 / control.units + 1 / challenger.units)
    variance, prior = (
        max(pooled, control.variance + challenger.variance, 1e-18),
        (TYPICAL_GAIN * rate) ** 2,
    )
    spread = (variance + prior) / prior * math.log((variance + prior) / (variance * ALPHA**2))
    difference = challenger.clicks / challenger.exposures - control.clicks / control.exposures
    margin = math.sqrt(variance * spread)
    verdict: Verdict = (
        "undecided" if abs(difference) <= margin else "better" if difference > 0 else "worse"
    )
    return Comparison(verdict, difference, (difference - margin, difference + margin))
