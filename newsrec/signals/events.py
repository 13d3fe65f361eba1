"""What impressions add to the counts, with no trace of whose they were."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from newsbase.ragged import Ragged
from newsrec.data.context import MAX_VALUES, context_codes
from newsrec.data.schema import MISSING, milliseconds, shown_outcomes
from newsrec.kernels.matching import find_in_rows
from newsrec.kernels.recall import CLICK_GAP, EXPOSURE_GAP
from newsrec.signals.memory import Memory

TRAIL_LENGTH = 20
"""How many of a reader's earlier clicks describe them as part of an article's audience."""

VIEW = np.dtype(
    [
        ("article", "<i8"),
        ("time", "<i8"),
        ("exposure_gap", "<f4"),  # since the reader last had the article in a list
        ("click_gap", "<f4"),  # since the reader last clicked it
        ("size", "<i2"),  # the number of articles in the impression
        ("is_list", "?"),  # false for a page view
        ("clicked", "?"),
        ("sign", "i1"),  # -1 takes an earlier record back
    ]
)
"""One article of one impression. The serving store holds arrays of these."""

TRAIL = np.dtype(
    [
        ("article", "<i8"),
        ("time", "<i8"),
        ("earlier", "<i8", TRAIL_LENGTH),  # newest first, then MISSING
        ("context", "<i4", 1 + MAX_VALUES),
        ("owner", "<i4"),  # tells apart the impressions, or the readers, of one batch
        ("sign", "i1"),
    ]
)
"""A reader's first click on an article, with the clicks that led to it."""


def records(kind: np.dtype, **columns: np.ndarray | float) -> np.ndarray:
    array = np.empty(len(np.asarray(columns["time"])), kind)
    for name in kind.names or ():
        array[name] = columns[name]
    return array


def newest_first(history: Ragged, count: int) -> np.ndarray:
    """Return each history's newest clicks as [histories, count], filled up with MISSING."""
    places = history.offsets[1:, None] - 1 - np.arange(count)
    places[places < history.offsets[:-1, None]] = -1
    return np.append(history.values, MISSING)[places]


def _less(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    if not len(theirs):
        return ours
    both = np.concatenate([ours, theirs])
    _, first, same = np.unique(both.view(f"V{both.itemsize}"), True, True)
    surplus = np.bincount(same, np.where(np.arange(len(both)) < len(ours), 1, -1)).astype(int)
    left = both[first].repeat(np.abs(surplus))
    left["sign"] = np.sign(surplus).repeat(np.abs(surplus))
    return left


@dataclass(frozen=True)
class Events:
    views: np.ndarray
    """Records of VIEW."""
    trails: np.ndarray
    """Records of TRAIL."""

    @staticmethod
    def of(impressions: pa.Table, memory: Memory) -> "Events":
        """Return the events of labelled impressions. Drawn non-clicks give none."""
        outcomes, times = shown_outcomes(impressions), milliseconds(impressions["time"])
        shown, clicks = outcomes.candidates, outcomes.clicks
        recollections = memory.about(shown)
        views = records(
            VIEW,
            article=shown.values,
            time=times[shown.owner],
            exposure_gap=recollections[EXPOSURE_GAP],
            click_gap=recollections[CLICK_GAP],
            size=shown.lengths.clip(max=2**15 - 1)[shown.owner],
            is_list=outcomes.is_list[shown.owner],
            clicked=outcomes.clicked,
            sign=1,
        )
        history = memory.extend(Ragged.from_arrow(impressions["history"]), after_delay=False)
        history = history.where(history.values != MISSING)
        is_first = find_in_rows(history.values, history.offsets, clicks.values, clicks.offsets) < 0
        is_first &= recollections[CLICK_GAP][outcomes.clicked] == np.inf
        clicks = clicks.where(is_first & (clicks.values != MISSING))
        trails = records(
            TRAIL,
            article=clicks.values,
            time=times[clicks.owner],
            earlier=newest_first(history, TRAIL_LENGTH)[clicks.owner],
            owner=clicks.owner,
            context=context_codes(impressions["context"])[clicks.owner],
            sign=1,
        )
        return Events(views, trails)

    @staticmethod
    def joined(parts: Sequence["Events"]) -> "Events":
        views = np.concatenate([np.empty(0, VIEW), *(part.views for part in parts)])
        return Events(views, np.concatenate([np.empty(0, TRAIL), *(part.trails for part in parts)]))

    def where(self, is_wanted: Callable[[np.ndarray], np.ndarray]) -> "Events":
        """Keep the events whose times the function marks."""
        return Events(*(part[is_wanted(part["time"])] for part in (self.views, self.trails)))

    def in_time_order(self) -> "Events":
        parts = self.views, self.trails
        return Events(*(part[np.argsort(part["time"], kind="stable")] for part in parts))

    def less(self, other: "Events") -> "Events":
        """Return the events that turn the other's counts into those of these."""
        return Events(_less(self.views, other.views), _less(self.trails, other.trails))

    def renumbered(self, number: Callable[[np.ndarray], np.ndarray]) -> "Events":
        """Return the events with the function applied to every article but MISSING."""
        views, trails = self.views.copy(), self.trails.copy()
        for articles in views["article"], trails["article"], trails["earlier"]:
            known = articles != MISSING
            articles[known] = number(articles[known])
        return Events(views, trails)
