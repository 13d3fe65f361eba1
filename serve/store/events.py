"""Writing events into their readers' records."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import chain, filterfalse

import sqlalchemy as sa

from newsbase.io.times import NEVER
from newsrec.signals.changes import Change, events_of
from newsrec.signals.readers import MOST_MARKS, Entry, Event, Reader, has_mark
from serve.store import changes, dialects, keys, records
from serve.store.changes import Position
from serve.store.database import Database, Write, pages
from serve.store.tables import readers
from serve.store.tallies import Tallies

CACHED_KEYS = 500_000
MARKED_PAGES = -(-MOST_MARKS // records.PAGE_ENTRIES)
"""The pages whose ids a record's marks cover."""


def _not_erased(reader: Reader, events: list[Event], is_whole: bool) -> list[Event]:
    """Drop what happened before the reader was erased. A retry may have no time, but has its id."""
    later = (event for event in events if event.time > reader.erased)
    return [e for e in later if is_whole or not has_mark(reader.erased_marks, e.id)]


def _change(
    connection: sa.Connection, address: bytes, reader: Reader, parts: list[Entry], is_whole: bool
) -> Change:
    """Add the parts to a record, with as many of its older pages as they concern."""
    if reader.pages and not is_whole and any(has_mark(reader.marks, part.id) for part in parts):
        reader = records.extended(connection, address, reader, MARKED_PAGES)
    change = Change.of(reader, parts, is_whole)
    while not records.reaches(reader, change.since):
        reader = records.extended(connection, address, reader, 2 + len(reader.entries) // 8)
        change = Change.of(reader, parts, is_whole)
    return change


class Recorder:
    """Writes events. It caches the keys of articles, and is for one thread."""

    def __init__(
        self, database: Database, on_commit: Callable[[Tallies], None] = lambda tallies: None
    ) -> None:
        self.database, self._on_commit = database, on_commit
        self._keys: dict[str, int] = {}
        self._position = Position(-1, 0)
        """The last write. If the store has lost it, the cached keys may be another's by now."""

    def record(self, events: Sequence[Event], is_whole: bool = False) -> int:
        """Merge events into their impressions, and return how many impressions are new.

        Events that are whole impressions come from logs, where ids start again in each file.
        """
        count = 0
        for page in pages(events):
            with self.database.writing() as write:
                if len(self._keys) > CACHED_KEYS or not changes.holds(
                    write.connection, self._position
                ):
                    self._keys = {}
                cached, self._keys = self._keys, {}  # until the commit, new keys are not certain
                ids = chain.from_iterable(map(Event.ids, page))
                cached.update(
                    keys.assign(write.connection, set(filterfalse(cached.__contains__, ids)))
                )
                count += _record(write, page, cached, is_whole, tallies := Tallies())
            self._keys, self._position = cached, Position(write.seq, write.written)
            self._on_commit(tallies)
        return count


def _record(
    write: Write,
    events: Sequence[Event],
    known: Mapping[str, int],
    is_whole: bool,
    tallies: Tallies,
) -> int:
    by_reader: dict[bytes, list[Event]] = defaultdict(list)
    for event in events:
        by_reader[records.address(records.owner_of(event, is_whole))].append(event)
    stored = records.newest(write.connection, by_reader)
    found, rows = [], []
    for address, own in by_reader.items():
        reader = stored.get(address) or Reader()
        if reader.erased and not (own := _not_erased(reader, own, is_whole)):
            continue
        parts = [Entry.of(event, known) for event in own if event.shown or event.clicked]
        found.append(change := _change(write.connection, address, reader, parts, is_whole))
        tallies.add(change)
        after = change.after
        for event in own:
            if event.dismissed:
                after.dismiss(map(known.__getitem__, event.dismissed), event.time)
                after.note([event.id])
        if change.since != NEVER or after.dismissed != reader.dismissed:
            if after.pages < reader.pages:
                records.drop_pages(write.connection, address, after.pages)
            after.name = own[0].reader
            rows += records.rows_of(address, after)
    dialects.put(write.connection, readers, rows)
    tallies.write(write.connection)
    if len((counted := events_of(found)).views):
        write.latest, write.events = int(counted.views["time"].max()), counted.packed()
    return sum(len(each.after.entries) - len(each.before.entries) for each in found)
