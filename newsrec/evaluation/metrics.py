"""Ranking metrics by MIND's definitions, for many impressions at once."""

import numpy as np

from newsbase.ragged import Ragged
from newsrec.data.schema import PLACE_BITS

METRICS = ("auc", "mrr", "ndcg@5", "ndcg@10")
MAX_IMPRESSIONS = 2 ** (64 - 32 - PLACE_BITS)


def _keys(scores: Ragged) -> np.ndarray:
    """Return integers that order candidates by impression, and then by falling score.

    Sorting one integer array is many times faster than a sort on two keys.
    """
    bits = (scores.values.astype(np.float32) + np.float32(0)).view(np.uint32)  # -0.0 becomes 0.0
    falling = np.where(bits >> 31, bits, bits ^ np.uint32(0x7FFFFFFF))
    return scores.owner.astype(np.uint64) << np.uint64(32) | falling


def ranks(scores: Ragged) -> Ragged:
    """Return each candidate's rank in its impression, 1 being best. Ties go by input order."""
    if len(scores) > MAX_IMPRESSIONS:
        raise ValueError(f"Rank at most {MAX_IMPRESSIONS} impressions at a time.")
    ordered = np.sort(_keys(scores) << np.uint64(PLACE_BITS) | scores.place.astype(np.uint64))
    place = (ordered & np.uint64(2**PLACE_BITS - 1)).astype(np.int64)
    result = np.empty(len(place), np.int32)
    result[scores.offsets[scores.owner] + place] = scores.place + 1
    return scores.like(result)


def ranking_metrics(scores: Ragged, clicked: np.ndarray) -> np.ndarray:
    """Return [impressions, METRICS], with NaN where an impression lacks a click or a non-click.

    With k clicks at ranks r among n candidates:

        AUC     the share of (click, non-click) pairs in the right order
        MRR     Σ 1/r / k, over all clicks and not only the first
        nDCG@m  Σ 1/log2(r + 1) for r ≤ m, over the same sum for the best order

    A click that ties takes the mean over the ranks that it could have had, so that the order in
    which the log lists candidates never matters.
    """
    keys = _keys(scores)
    ordered, owner = np.sort(keys), scores.owner[clicked]
    above = np.searchsorted(ordered, keys[clicked], "left") - scores.offsets[owner]
    through = np.searchsorted(ordered, keys[clicked], "right") - scores.offsets[owner]
    n, k = scores.lengths, np.bincount(owner, minlength=len(scores))
    rank = np.arange(1.0, n.max(initial=0) + 1)

    def expected_and_best(gain: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        running = np.concatenate([[0], gain.cumsum()])
        per_click = (running[through] - running[above]) / (through - above)
        return np.bincount(owner, per_click, len(scores)), running[k]

    with np.errstate(divide="ignore", invalid="ignore"):
        rank_sum, least = expected_and_best(rank)
        columns = [1 - (rank_sum - least) / (k * (n - k)), expected_and_best(1 / rank)[0] / k]
        for cut in (5, 10):
            columns.append(np.divide(*expected_and_best((rank <= cut) / np.log2(rank + 1))))
    return np.where(((k > 0) & (k < n))[:, None], np.stack(columns, 1), np.nan)
