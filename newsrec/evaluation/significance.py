"""Whether one model is really better than another."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from newsrec.evaluation.evaluator import RESAMPLES, resampled_means


def paired_test(
    ours: Sequence[np.ndarray], theirs: Sequence[np.ndarray]
) -> tuple[float, float | None]:
    """Return the difference in mean AUC, and its two-sided p-value.

    Each model is one array per seed: the sums by group of readers, on the same test log. Chance
    enters twice. Which readers were sampled is judged by a paired bootstrap, and the luck of
    training by the spread of the seeds; Welch's t-test adds the two. A model with one seed borrows
    the other's spread. If neither has two seeds, there is no p-value.
    """
    sides = [
        np.array([run[:, 0].sum() / run[:, -1].sum() for run in side]) for side in (ours, theirs)
    ]
    difference = float(sides[0].mean() - sides[1].mean())
    if max(map(len, sides)) < 2:
        return difference, None
    resampled = [resampled_means(np.mean(side, 0))[:, 0] for side in (ours, theirs)]
    variances, freedoms = [np.nanvar(resampled[0] - resampled[1])], [RESAMPLES]
    for side in sides:
        known = side if len(side) > 1 else max(sides, key=len)
        variances.append(known.var(ddof=1) / len(side))
        freedoms.append(len(known) - 1)
    if not (total := sum(variances)):
        return difference, float(difference == 0)
    freedom = total**2 / sum(v**2 / f for v, f in zip(variances, freedoms, strict=True))
    return difference, float(2 * stats.t.sf(abs(difference) / total**0.5, freedom))
