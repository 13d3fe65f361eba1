"""From readers' records to arrays: their memory at a moment, and what a change counts for."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from newsbase.io.times import NEVER
from newsbase.ragged import Ragged, offsets_of
from newsrec.data.context import context_codes
from newsrec.data.schema import Outcomes
from newsrec.signals.events import Events
from newsrec.signals.memory import REMEMBERED, Memory, Past, positions
from newsrec.signals.readers import Entry, Reader

Rows = Callable[[np.ndarray], np.ndarray]
"""Returns the row of each key, or MISSING."""


def signed_keys(lists: Sequence[bytes]) -> Ragged:
    """Unpack lists of keys."""
    sizes = np.fromiter(map(len, lists), np.int64, len(lists))
    return Ragged(np.frombuffer(b"".join(lists), np.int32), offsets_of(sizes >> 2))


def _times(entries: Sequence[Entry]) -> np.ndarray:
    return np.array([entry.time for entry in entries], np.int64)


def _outcomes(shown: Ragged, rows: np.ndarray) -> Outcomes:
    return Outcomes(shown.like(rows), shown.values < 0, np.ones(len(shown), bool))


def memory_of(readers: Sequence[Reader | None], time: int, delay: int, rows: Rows) -> Memory:
    """Return what is remembered of each reader at a time, in terms of the articles' rows."""
    entries: list[Entry] = []
    ends = [0]
    for reader in readers:
        if reader is not None:
            stop = reader.place_of(time)
            entries += reader.entries[max(stop - REMEMBERED, 0) : stop]
        ends.append(len(entries))
    if not entries:
        return Memory.blank(len(readers))
    shown, bounds, count = signed_keys([e.shown for e in entries]), np.array(ends), len(readers)
    past = Past(_times(entries), _outcomes(shown, rows(np.abs(shown.values))))
    nothing = Ragged(np.empty(0, np.int64), np.zeros(count + 1, np.int64))
    ranges = bounds[:-1], bounds[1:], bounds[1:]
    return past.memory(ranges, np.full(count, time), delay, np.ones(count, bool), nothing)


class Change(NamedTuple):
    """A reader before and after some events arrived."""

    before: Reader
    after: Reader
    since: int
    """The earliest time that changed, or NEVER."""

    @staticmethod
    def of(reader: Reader, parts: Iterable[Entry], is_whole: bool = False) -> "Change":
        after = reader.copy()
        since = min([after.add(part, is_whole) for part in parts], default=NEVER)
        return Change(reader, after, since)


def events_of(changes: Iterable[Change]) -> Events:
    """Return what the changes add to the counts, in terms of keys.

    What a reader's later impressions counted for is taken back and counted again. So the counts do
    not depend on the order in which events arrive.
    """
    entries: list[Entry] = []
    counted: list[int] = []
    firsts, signs, histories = [], [], []
    for before, after, since in changes:
        for reader, sign in (before, -1), (after, 1):
            place = reader.place_of(since)
            if not (later := reader.entries[place:]):
                continue
            firsts.append(len(entries))
            entries += reader.entries[max(place - REMEMBERED, 0) :]
            counted += range(len(entries) - len(later), len(entries))
            signs += [sign] * len(later)
            histories += [reader.history_of(entry) if entry.clicks else b"" for entry in later]
    if not entries:
        return Events.joined([])
    shown, history = signed_keys([entry.shown for entry in entries]), signed_keys(histories)
    coded = pa.array(np.abs(np.concatenate([shown.values, history.values]))).dictionary_encode()
    rows, read = np.split(coded.indices.to_numpy(), [len(shown.values)])
    past = Past(_times(entries), _outcomes(shown, rows))
    is_first, own = np.zeros(len(entries), bool), np.array(counted)
    is_first[firsts] = True
    starts, stops, strictly = positions(past.times, is_first, np.ones(len(entries), bool))
    places = shown.like(np.arange(len(rows))).take(own)
    outcomes = _outcomes(places.like(shown.values[places.values]), rows[places.values])
    ranges, times = (starts[own], stops[own], strictly[own]), past.times[own]
    memory = past.memory(ranges, times, 0, np.zeros(len(own), bool), outcomes.candidates)
    contexts = context_codes([entries[row].context for row in counted])
    events = Events.from_arrays(
        times, outcomes, history.like(read), contexts, memory, np.array(signs, np.int8)
    )
    return events.renumbered(coded.dictionary.to_numpy().__getitem__)
