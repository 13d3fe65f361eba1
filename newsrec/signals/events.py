"""What impressions add to the counts, with no trace of whose they were."""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from newsbase.ragged import Ragged
from newsrec.data.context import MAX_VALUES, context_codes
from newsrec.data.schema import MISSING, Outcomes, milliseconds, shown_outcomes
from newsrec.kernels.matching import find_in_rows
from newsrec.kernels.recall import CLICK_GAP, EXPOSURE_GAP
from newsrec.signals.memory import Memory

TRAIL_LENGTH = 20
"""How many of a reader's earlier clicks describe them as part of an article's audience."""

VIEW = np.dtype(
    [
        ("article", "<i4"),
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
        ("article", "<i4"),
        ("time", "<i8"),
        ("earlier", "<i4", TRAIL_LENGTH),  # newest first, then MISSING
        ("context", "<i4", 1 + MAX_VALUES),
        ("sign", "i1"),
    ]
)
"""A reader's first click on an article, with the clicks that led to it."""
_SIZES = struct.Struct("<II")
_ZSTD = pa.Codec("zstd", 1)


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


@dataclass(frozen=True)
class Events:
    views: np.ndarray
    """Records of VIEW."""
    trails: np.ndarray
    """Records of TRAIL."""

    @staticmethod
    def of(impressions: pa.Table, memory: Memory) -> "Events":
        """Return the events of labelled impressions. Drawn non-clicks give none."""
        return Events.from_arrays(
            milliseconds(impressions["time"]),
            shown_outcomes(impressions),
            Ragged.from_arrow(impressions["history"]),
            context_codes(impressions["context"]),
            memory,
            np.ones(len(impressions), np.int8),
        )

    @staticmethod
    def from_arrays(
        times: np.ndarray,
        outcomes: Outcomes,
        history: Ragged,
        contexts: np.ndarray,
        memory: Memory,
        signs: np.ndarray,
    ) -> "Events":
        """Return the events of impressions. Each argument has one row per impression."""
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
            sign=signs[shown.owner],
        )
        history = memory.extend(history, after_delay=False)
        history = history.where(history.values != MISSING)
        is_first = find_in_rows(history.values, history.offsets, clicks.values, clicks.offsets) < 0
        is_first &= recollections[CLICK_GAP][outcomes.clicked] == np.inf
        clicks = clicks.where(is_first & (clicks.values != MISSING))
        trails = records(
            TRAIL,
            article=clicks.values,
            time=times[clicks.owner],
            earlier=newest_first(history, TRAIL_LENGTH)[clicks.owner],
            context=contexts[clicks.owner],
            sign=signs[clicks.owner],
        )
        return Events(views, trails)

    @staticmethod
    def _of_bytes(views: Any, trails: Any) -> "Events":
        return Events(np.frombuffer(views, VIEW), np.frombuffer(trails, TRAIL))

    @staticmethod
    def joined(parts: Sequence["Events"]) -> "Events":
        views = b"".join([part.views.tobytes() for part in parts])
        return Events._of_bytes(views, b"".join([part.trails.tobytes() for part in parts]))

    def packed(self) -> bytes:
        """Return the events compressed, to about a fifth of their size."""
        data = _ZSTD.compress(self.views.tobytes() + self.trails.tobytes(), asbytes=True)
        return _SIZES.pack(self.views.nbytes, self.trails.nbytes) + data

    @staticmethod
    def unpack(packed: bytes) -> "Events":
        views, trails = _SIZES.unpack_from(packed)
        data = memoryview(_ZSTD.decompress(packed[_SIZES.size :], views + trails, asbytes=True))
        return Events._of_bytes(data[:views], data[views:])

    def where(self, is_wanted: Callable[[np.ndarray], np.ndarray]) -> "Events":
        """Keep the events whose times the function marks."""
        parts = self.views, self.trails
        return Events(*(part.compress(is_wanted(part["time"])) for part in parts))

    def in_time_order(self) -> "Events":
        parts = self.views, self.trails
        return Events(*(part.take(np.argsort(part["time"], kind="stable")) for part in parts))

    def renumbered(self, number: Callable[[np.ndarray], np.ndarray]) -> "Events":
        """Return the events with the function applied to every article but MISSING."""
        views, trails = self.views.copy(), self.trails.copy()
        for articles in views["article"], trails["article"], trails["earlier"]:
            known = articles != MISSING
            articles[known] = number(articles[known])
        return Events(views, trails)
