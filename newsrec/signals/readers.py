"""One reader's own state, in terms of article ids, and the events that a change to it makes.

The serving store keeps this by reader, and so does a `Recommender` that observes readers itself.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np
import pyarrow as pa

from newsbase.ragged import Ragged
from newsrec.data.readers.histories import DERIVED_HISTORY
from newsrec.data.schema import IMPRESSIONS, NEVER, TIME, text_keys
from newsrec.signals.events import Events
from newsrec.signals.memory import REMEMBERED, Memory, remember

Numbers = Callable[[list[str]], Sequence[int]]
"""Returns a number for each id, or MISSING."""
Read = tuple[str, str]
"""An article, and the id of the impression in which it was clicked."""
SUPPLIED = ""
"""Stands for that id if only a supplied history names the article."""


@dataclass(frozen=True)
class Event:
    """All or part of one impression."""

    id: str
    reader: str
    """Empty if the reader is not known."""
    time: int
    shown: list[str]
    clicked: list[str]
    history: list[str] | None = None
    """The reader's history, if a log supplied one."""
    context: str | None = None

    def merged(self, other: "Event") -> "Event":
        """Combine two parts. Order and repeats change nothing but the order of `shown`."""
        longer, shorter = sorted((self.shown, other.shown), key=len, reverse=True)
        clicked = sorted({*self.clicked, *other.clicked})
        return replace(
            self,
            time=min(self.time, other.time),
            shown=list(dict.fromkeys([*longer, *shorter, *clicked])),
            clicked=clicked,
            history=other.history if self.history is None else self.history,
            context=max(self.context or "", other.context or "", key=lambda t: (len(t), t)) or None,
        )

    def reads(self) -> list[tuple[Read, int]]:
        """Return what it shows to have been read, each with a time."""
        # A supplied history has no times: it is placed, in order, just before its impression.
        earlier = enumerate(self.history or (), self.time - len(self.history or ()))
        clicks = (((article, self.id), self.time) for article in self.clicked)
        return [*(((article, SUPPLIED), time) for time, article in earlier), *clicks]


def before_time(clicks: list[tuple[int, str]], time: int) -> list[str]:
    """Return the articles of the newest clicks that are strictly before a time."""
    stop = bisect_left(clicks, (time,))
    return [article for _, article in clicks[max(stop - DERIVED_HISTORY, 0) : stop]]


def _time(event: Event) -> int:
    return event.time


@dataclass
class Reader:
    """What is known of one reader. It may hold only the part that is needed."""

    impressions: list[Event] = field(default_factory=list)
    """In the order of their times, and then of their ids."""
    reads: dict[Read, int] = field(default_factory=dict)
    """The time of each click."""
    dismissed: set[str] = field(default_factory=set)

    def clicks(self) -> list[tuple[int, str]]:
        """Return the times and articles of the clicks, in order. A repeated click appears again."""
        clicks, clicked = [], set()
        for time, article, is_supplied in sorted(
            (time, article, source == SUPPLIED) for (article, source), time in self.reads.items()
        ):
            if not (is_supplied and article in clicked):  # or the history only restates that click
                clicks.append((time, article))
            clicked.add(article)
        return clicks

    def history(self, before: int = NEVER) -> list[str]:
        """Return the clicks before a time, as a log's reader derives them."""
        return before_time(self.clicks(), before)

    def remembered_at(self, time: int) -> list[Event]:
        stop = bisect_left(self.impressions, time, key=_time)
        return self.impressions[max(stop - REMEMBERED, 0) : stop]

    def since(self, time: int) -> list[Event]:
        return self.impressions[bisect_left(self.impressions, time, key=_time) :]

    def changed(self, impressions: Sequence[Event], parts: Iterable[Event]) -> "Reader":
        """Return the reader with new or completed impressions, whose `parts` date the clicks."""
        by_id = {each.id: each for each in (*self.impressions, *impressions)}
        reads = dict(self.reads)
        for read, time in chain.from_iterable(part.reads() for part in parts):
            reads[read] = min(time, reads.get(read, time))
        ordered = sorted(by_id.values(), key=lambda each: (each.time, each.id))
        return Reader(ordered, reads, self.dismissed)


def _table(rows: Sequence[tuple[str, Event, list[str]]], numbers: Numbers) -> pa.Table:
    """Return rows of (reader, impression, history) as impressions."""

    def numbered(lists: list[list[str]]) -> pa.Array:
        values = np.array(numbers(list(chain.from_iterable(lists))), np.int32)
        return Ragged(values, np.cumsum([0, *map(len, lists)])).to_arrow()

    events = [event for _, event, _ in rows]
    clicks = (set(event.clicked) for event in events)
    columns = {
        "user": pa.array((reader for reader, _, _ in rows), pa.string()),
        "time": pa.array(map(_time, events), TIME),
        "history": numbered([history for _, _, history in rows]),
        "candidates": numbered([event.shown for event in events]),
        "clicked": pa.array(
            ([each in own for each in e.shown] for e, own in zip(events, clicks, strict=True)),
            IMPRESSIONS.field("clicked").type,
        ),
        "context": pa.array((event.context for event in events), pa.string()),
    }
    return pa.table(columns)


def memory_of(readers: Sequence[Reader | None], time: int, delay: int, rows: Numbers) -> Memory:
    """Return what is remembered of each reader at a time, in terms of the articles' `rows`."""
    if not any(reader and reader.impressions for reader in readers):
        return Memory.blank(len(readers))
    now = Event("", "", time, [], [])
    events: list[tuple[str, Event, list[str]]] = [
        (str(number), event, [])
        for number, reader in enumerate(readers)
        for event in (*(reader.remembered_at(time) if reader else ()), now)
    ]
    is_now = np.array([event is now for _, event, _ in events])
    return remember(_table(events, rows), ~is_now, is_now, delay).take(np.flatnonzero(is_now))


def _events_since(readers: Iterable[tuple[Reader, int]], numbers: Numbers) -> Events:
    """Return the events of each reader's impressions from their own time on."""
    rows: list[tuple[str, Event, list[str]]] = []
    is_wanted = []
    for number, (reader, time) in enumerate(readers):
        if not (later := reader.since(time)):
            continue
        earlier, clicks = reader.remembered_at(time), reader.clicks()
        rows += ((str(number), event, []) for event in earlier)
        for event in later:
            own = before_time(clicks, event.time) if event.clicked else []
            rows.append((str(number), event, own if event.history is None else event.history))
        is_wanted += [False] * len(earlier) + [True] * len(later)
    if not rows:
        return Events.joined([])
    table, wanted = _table(rows, numbers), np.flatnonzero(is_wanted)
    memory = remember(table, np.ones(len(rows), bool), np.zeros(len(rows), bool), delay=0)
    events = Events.of(table.take(wanted), memory.take(wanted))
    events.trails["owner"] = [int(rows[row][0]) for row in wanted[events.trails["owner"]]]
    return events


@dataclass(frozen=True)
class Change:
    """A reader before and after some events arrived."""

    before: Reader
    after: Reader
    since: int
    """The earliest time that the events concern."""


def events_of(changes: Sequence[Change]) -> tuple[Events, dict[int, str]]:
    """Return what the changes add to the counts, and the id behind each of their articles' keys.

    What a reader's later impressions counted for is taken back and counted again. So the counts do
    not depend on the order in which events arrive. A trail's `owner` is the place of its change.
    """
    known: dict[str, int] = {}

    def numbers(ids: list[str]) -> list[int]:
        return [known.setdefault(each, len(known)) for each in ids]

    before = _events_since(((each.before, each.since) for each in changes), numbers)
    after = _events_since(((each.after, each.since) for each in changes), numbers)
    keys = text_keys(known)
    events = after.less(before).renumbered(keys.__getitem__)
    return events, dict(zip(keys.tolist(), known, strict=True))
