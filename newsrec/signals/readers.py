"""One reader's own record: their impressions, their clicks in order, and their dismissals.

The serving store keeps one for each reader, and so does a `Recommender` that observes readers
itself. A record names articles by keys, which are positive 32-bit numbers. The store holds records
as MessagePack arrays, so a new field goes last and needs a default.
"""

import zlib
from array import array
from bisect import bisect_left, insort
from collections.abc import Callable, Iterable, Iterator, Mapping
from operator import attrgetter
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from newsbase.io.times import HOUR, NEVER
from newsrec.data.readers.histories import DERIVED_HISTORY

SAME_LIST = HOUR
"""Parts with one id are one impression if they are this close in time."""
LATE = 24 * HOUR
"""A part that shows nothing new, such as a click or a retry, may come this much later."""
MOST_SHOWN = 1_000
"""Parts are not merged into a larger impression."""
MOST_MARKS = 1_000
time_of = attrgetter("time")
Click = tuple[int, int]
"""A time and a key."""


def packed(keys: Iterable[int]) -> bytes:
    return array("i", keys).tobytes()


def unpacked(keys: bytes) -> "array[int]":
    return array("i", keys)


def mark_of(event_id: str) -> bytes:
    """Return four bytes by which to recognise an event's id without keeping it."""
    return zlib.crc32(event_id.encode()).to_bytes(4)


def has_mark(marks: bytes, event_id: str) -> bool:
    return unpacked(mark_of(event_id))[0] in unpacked(marks)


class Event(NamedTuple):
    """All or part of one impression, in terms of article ids."""

    id: str
    reader: str
    """Empty if the reader is not known."""
    time: int
    shown: list[str]
    clicked: list[str]
    history: list[str] | None = None
    """The reader's history, if a log supplied one."""
    context: str | None = None
    dismissed: list[str] | None = None

    def ids(self) -> list[str]:
        return [*self.shown, *self.clicked, *(self.history or ()), *(self.dismissed or ())]

    def with_ids(self, change: Callable[[str], str | None]) -> "Event":
        """Return the event with each article's id changed, and left out if that gives None."""
        lists = {n: getattr(self, n) for n in ("shown", "clicked", "history", "dismissed")}
        changed: dict[str, Any] = {
            n: ids and list(filter(None, map(change, ids))) for n, ids in lists.items()
        }
        return self._replace(**changed)


class Entry(Struct, array_like=True, omit_defaults=True, order=True, gc=False):
    """One impression in a reader's record."""

    time: int
    id: str
    shown: bytes
    """The packed keys. Those of the clicked articles are negative."""
    clicks: tuple[Click, ...] = ()
    """Each click, dated by the first event that reported it."""
    context: str | None = None
    history: bytes | None = None
    """The packed keys of a supplied history, unless the reader's own clicks give the same."""

    @staticmethod
    def of(event: Event, keys: Mapping[str, int]) -> "Entry":
        key = keys.__getitem__
        clicks = dict.fromkeys(map(key, event.clicked), event.time)
        history = None if event.history is None else packed(map(key, event.history))
        shown, listed = _outcomes(map(key, event.shown), clicks)
        return Entry(event.time, event.id, shown, listed, event.context, history)

    def keys(self) -> list[int]:
        return list(map(abs, unpacked(self.shown)))

    def is_part_of(self, other: "Entry") -> bool:
        """Return whether two parts with one id are one impression, and not a reuse of the id."""
        first, last = (self, other) if self.time <= other.time else (other, self)
        gap, new = last.time - first.time, set(last.keys()).difference(known := first.keys())
        return gap <= SAME_LIST and len(known) + len(new) <= MOST_SHOWN if new else gap <= LATE

    def merged(self, other: "Entry") -> "Entry":
        """Combine two parts. Order and repeats change nothing but the order of `shown`."""
        longer, shorter = sorted((self.keys(), other.keys()), key=len, reverse=True)
        earliest = {key: time for time, key in sorted(self.clicks + other.clicks, reverse=True)}
        context = max(self.context or "", other.context or "", key=lambda text: (len(text), text))
        return Entry(
            min(self.time, other.time),
            self.id,
            *_outcomes(longer + shorter, earliest),
            context or None,
            other.history if self.history is None else self.history,
        )

    def supplied_clicks(self) -> Iterator[Click]:
        """Yield the supplied history with negative keys, dated just before the impression."""
        keys = unpacked(self.history or b"")[-DERIVED_HISTORY:]
        return ((time, -key) for time, key in enumerate(keys, self.time - len(keys)))


def _outcomes(shown: Iterable[int], clicks: Mapping[int, int]) -> tuple[bytes, tuple[Click, ...]]:
    """Return an entry's `shown` and `clicks`, given the time at which each key was clicked."""
    if not clicks:
        return packed(list(dict.fromkeys(shown))), ()
    signed = {key: key for key in shown} | {key: -key for key in clicks}
    return packed(list(signed.values())), tuple(sorted(zip(clicks.values(), clicks, strict=True)))


class Reader(Struct, array_like=True, omit_defaults=True, gc=False):
    """What is known of one reader. The oldest impressions and clicks may be kept elsewhere."""

    name: str = ""
    entries: list[Entry] = []
    """In the order of their times, and then of their ids."""
    click_times: bytes = b""
    """The time of each click in rising order, in 64 bits. A repeated click appears again."""
    click_keys: bytes = b""
    """Their packed keys. One that is known only from a supplied history is negative."""
    dismissed: dict[int, int] = {}
    """The time at which each key was dismissed."""
    pages: int = 0
    """How many pages of older entries the store holds."""
    marks: bytes = b""
    """The marks of the latest events that have no entry here."""
    erased: int = 0
    """The time of the last erasure."""
    erased_marks: bytes = b""
    """The marks of the erased events."""
    trials: dict[int, tuple[int, int]] = {}
    """The reader's exposures and clicks in each arm of the latest experiments."""

    def copy(self) -> "Reader":
        return replace(self, entries=self.entries.copy())

    def place_of(self, time: int) -> int:
        """Return how many entries are strictly before a time."""
        return bisect_left(self.entries, time, key=time_of)

    def history(self, before: int = NEVER) -> bytes:
        """Return the signed keys of the newest clicks that are strictly before a time."""
        stop = bisect_left(memoryview(self.click_times).cast("q"), before)
        return self.click_keys[4 * max(stop - DERIVED_HISTORY, 0) : 4 * stop]

    def history_of(self, entry: Entry) -> bytes:
        return self.history(entry.time) if entry.history is None else entry.history

    def note(self, event_ids: Iterable[str]) -> None:
        """Keep the marks of events that have no entry here."""
        self.marks = (self.marks + b"".join(map(mark_of, event_ids)))[-4 * MOST_MARKS :]

    def dismiss(self, keys: Iterable[int], time: int) -> None:
        earliest = {key: min(time, self.dismissed.get(key, time)) for key in keys}
        self.dismissed = self.dismissed | earliest

    def add(self, part: Entry, is_whole: bool = False) -> int:
        """Merge a part into its impression, and return the earliest time that changes, or NEVER.

        A whole impression comes from a log, where ids start again in each file. It is the same as
        another only if their times are equal too.
        """
        taken: list[Entry] = []
        for other in self._namesakes(part, is_whole):
            if is_whole or other.is_part_of(part):
                taken.append(other)
                part = other.merged(part)
        if part.history is not None and all(other.history is None for other in taken):
            derived = packed(map(abs, unpacked(self.history(part.time))))
            part = replace(part, history=None) if part.history == derived else part
        if taken == [part]:
            return NEVER
        for other in taken:
            del self.entries[bisect_left(self.entries, other)]
        insort(self.entries, part)
        if part.clicks or part.history:
            self._update_clicks(taken, part)
        return part.time

    def _namesakes(self, part: Entry, is_whole: bool) -> list[Entry]:
        """Return the entries that the part may belong to, the likeliest first."""
        if is_whole:  # the first release added the time to an id that a log used again
            ids = part.id, f"{part.id}@{part.time}"
            near = self.entries[self.place_of(part.time) : self.place_of(part.time + 1)]
            return [each for each in near if each.id in ids][:1]
        near = self.entries[self.place_of(part.time - LATE) :]
        if len(found := [each for each in near if each.id == part.id]) > 1:
            keys = set(part.keys())
            found.sort(key=lambda e: (not keys.issubset(e.keys()), abs(e.time - part.time)))
        return found

    def _update_clicks(self, gone: list[Entry], new: Entry) -> None:
        times = array("q", self.click_times)
        is_latest = not (new.history or (times and new.clicks[0][0] <= times[-1]))
        if is_latest and not any(entry.clicks for entry in gone):
            self.click_times += array("q", [time for time, _ in new.clicks]).tobytes()
            self.click_keys += packed([key for _, key in new.clicks])
            return
        clicks = list(zip(times, unpacked(self.click_keys), strict=True))
        for click in (click for entry in gone for click in entry.clicks if click in clicks):
            clicks.remove(click)
        clicks += [*new.clicks, *new.supplied_clicks()]
        kept, known = [], set()
        for time, key in sorted(clicks, key=lambda click: (click[0], abs(click[1]), click[1] < 0)):
            if key > 0 or -key not in known:  # or a supplied history only restates that click
                kept.append((time, key))
            known.add(abs(key))
        self.click_times = array("q", [time for time, _ in kept]).tobytes()
        self.click_keys = packed([key for _, key in kept])
