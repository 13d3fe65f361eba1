"""Writing impressions to the store, and reading them back as a log."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import sqlalchemy as sa

from newsrec.signals.readers import Change, Event, Reader, before_time
from serve.store import feedback, readers
from serve.store.database import Database, pages
from serve.store.tables import impressions, reads

Key = tuple[str, str]
"""An impression's id and reader."""


def _stored(connection: sa.Connection, events: Sequence[Event]) -> dict[Key, Event]:
    query = sa.select(impressions).where(impressions.c.id.in_({event.id for event in events}))
    query = query.where(impressions.c.reader.in_({event.reader for event in events}))
    return {(row.id, row.reader): Event(*row) for row in connection.execute(query)}


def _changes(
    connection: sa.Connection,
    parts: Sequence[Event],
    merged: Mapping[Key, Event],
    old: Mapping[Key, Event],
) -> list[tuple[str, Change]]:
    """Return each reader before and after the parts, which give the `merged` impressions."""
    by_reader: dict[str, list[Event]] = defaultdict(list)
    for part in parts:
        by_reader[part.reader].append(part)
    changes = []
    for key in {(part.id, "") for part in by_reader.pop("", ())}:  # each is another reader's
        before = Reader([old[key]] if key in old else [])
        changes.append(("", Change(before, Reader([merged[key]]), since=0)))
    known = readers.with_impressions(
        connection, list(by_reader), min(e.time for e in merged.values())
    )
    wholes = {name: [merged[part.id, name] for part in own] for name, own in by_reader.items()}
    since = {name: min(each.time for each in own) for name, own in wholes.items()}
    clickers = [
        name
        for name, own in wholes.items()
        if any(each.reads() for each in (*own, *known[name].since(since[name])))
    ]
    readers.add_reads(connection, known, clickers)
    for name, own in by_reader.items():
        after = known[name].changed(wholes[name], own)
        changes.append((name, Change(known[name], after, since[name])))
    return changes


def record(database: Database, events: Sequence[Event], whole: bool = False) -> int:
    """Merge events into their impressions, and return how many impressions changed.

    A click joins its reader's history at the time of the event that reports it.

    Events that are `whole` impressions come from logs, where ids start again in each file. One
    whose id and reader are taken by an impression of another time is thus kept apart.
    """
    changes = 0
    for page in pages(events):
        with database.writing() as (connection, seq):
            before = _stored(connection, page)
            if whole:
                times = {key: event.time for key, event in before.items()}
                page = [
                    e
                    if times.setdefault((e.id, e.reader), e.time) == e.time
                    else replace(e, id=f"{e.id}@{e.time}")
                    for e in page
                ]
                before = _stored(connection, page)
            after: dict[Key, Event] = {}
            for event in page:
                key = event.id, event.reader
                after[key] = after.get(key, before.get(key, event)).merged(event)
            changed = [event for key, event in after.items() if event != before.get(key)]
            readers_changes = _changes(connection, page, after, before)
            new_reads = [
                {"reader": name, "article": article, "impression": source, "time": time}
                for name, change in readers_changes
                for (article, source), time in change.after.reads.items()
                - change.before.reads.items()
            ]
            for table, rows in (impressions, list(map(vars, changed))), (reads, new_reads):
                if rows:
                    connection.execute(database.upsert(table), rows)
            feedback.write(connection, seq, readers_changes)
            changes += len(changed)
    return changes


def with_histories(database: Database, since: int, until: int) -> Iterator[list[Event]]:
    """Yield pages of the impressions from `since` to just before `until`.

    A history that was not supplied is the reader's strictly earlier clicks.
    """
    query = sa.select(impressions).where(impressions.c.time >= since, impressions.c.time < until)
    for page in database.paged(query, impressions.c.reader, impressions.c.id):
        known: dict[str, Reader] = defaultdict(Reader)
        with database.engine.connect() as connection:
            readers.add_reads(connection, known, {r.reader for r in page if r.history is None})
        clicks = {name: reader.clicks() for name, reader in known.items()}
        yield [
            replace(e, history=before_time(clicks.get(e.reader, []), e.time))
            if e.history is None
            else e
            for e in (Event(*row) for row in page)
        ]
