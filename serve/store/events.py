"""Impressions, readers' histories, and the feedback that replicas follow."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import safetensors.numpy
import sqlalchemy as sa

from newsrec.data.records import events_of
from newsrec.signals.counts import Events
from serve.store.database import Database, pages
from serve.store.tables import feedback, impressions, reads


@dataclass(frozen=True)
class Event:
    """All or part of one impression."""

    id: str
    reader: str
    time: int
    shown: list[str]
    clicked: list[str]
    history: list[str] | None = None

    def merged(self, other: "Event") -> "Event":
        """Combine two parts. Order and repeats change nothing but the order of `shown`."""
        longer, shorter = sorted((self.shown, other.shown), key=len, reverse=True)
        clicked = sorted({*self.clicked, *other.clicked})
        shown = list(dict.fromkeys([*longer, *shorter, *clicked]))
        history = other.history if self.history is None else self.history
        return Event(self.id, self.reader, min(self.time, other.time), shown, clicked, history)


def _feedback(events: Iterable[Event]) -> Events:
    return events_of((event.time, event.shown, event.clicked) for event in events)


def _reads(events: Iterable[Event]) -> list[dict[str, object]]:
    first: dict[tuple[str, str], int] = {}
    for event in events:
        # A supplied history has no times: it is placed, in order, just before its impression.
        earlier = enumerate(event.history or (), event.time - len(event.history or ()))
        for time, article in [*earlier, *((event.time, each) for each in event.clicked)]:
            first[event.reader, article] = min(time, first.get((event.reader, article), time))
    return [{"reader": r, "article": a, "time": time} for (r, a), time in first.items() if r]


def _stored(connection: sa.Connection, events: Sequence[Event]) -> dict[tuple[str, str], Event]:
    query = sa.select(impressions).where(impressions.c.id.in_({event.id for event in events}))
    query = query.where(impressions.c.reader.in_({event.reader for event in events}))
    return {(row.id, row.reader): Event(*row) for row in connection.execute(query)}


def record(database: Database, events: Sequence[Event], whole: bool = False) -> int:
    """Merge events into their impressions, and return how many impressions changed.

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
            after: dict[tuple[str, str], Event] = {}
            for event in page:
                key = event.id, event.reader
                after[key] = after.get(key, before.get(key, event)).merged(event)
            changed = {key: event for key, event in after.items() if event != before.get(key)}
            if not changed:
                continue
            connection.execute(database.upsert(impressions), list(map(vars, changed.values())))
            if rows := _reads(changed.values()):
                insert = database.insert(reads)
                earlier = insert.excluded.time < reads.c.time
                upsert = insert.on_conflict_do_update(
                    index_elements=list(reads.primary_key),
                    set_={"time": insert.excluded.time},
                    where=earlier,
                )
                connection.execute(upsert, rows)
            # What an impression counted for until now is taken back, so that it counts once.
            undone = _feedback(before[key] for key in changed if key in before)
            change = _feedback(changed.values()) + replace(undone, amounts=-undone.amounts)
            latest, data = int(change.times.max()), safetensors.numpy.save(vars(change))
            connection.execute(feedback.insert().values(seq=seq, latest=latest, events=data))
            changes += len(changed)
    return changes


def feedback_between(database: Database, after: int, through: int, since: int) -> Iterator[Events]:
    """Yield the changes to the counts between two sequence numbers, for events from `since` on."""
    query = sa.select(feedback).where(
        feedback.c.seq > after, feedback.c.seq <= through, feedback.c.latest >= since
    )
    for page in database.paged(query, feedback.c.seq, size=64):
        events = Events.joined([Events(**safetensors.numpy.load(row.events)) for row in page])
        yield events.where(events.times >= since)


def history(database: Database, reader: str, limit: int) -> list[str]:
    """Return the reader's newest clicks, oldest first."""
    query = sa.select(reads.c.article).where(reads.c.reader == reader).limit(limit)
    newest = database.rows(query.order_by(reads.c.time.desc(), reads.c.article.desc()))
    return [row.article for row in reversed(newest)]


def erase(database: Database, reader: str) -> None:
    with database.writing() as (connection, _):
        for table in (impressions, reads):
            connection.execute(table.delete().where(table.c.reader == reader))
    if database.is_sqlite:  # the write-ahead log still holds the old pages
        with database.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")


def with_histories(database: Database, since: int, until: int, limit: int) -> Iterator[list[Event]]:
    """Yield pages of the impressions from `since` to just before `until`.

    A history that was not supplied is the reader's strictly earlier clicks.
    """
    query = sa.select(impressions).where(impressions.c.time >= since, impressions.c.time < until)
    for page in database.paged(query, impressions.c.reader, impressions.c.id):
        clicks = defaultdict(list)
        theirs = sa.select(reads).where(
            reads.c.reader.in_({r.reader for r in page if r.history is None})
        )
        for read in database.rows(theirs.order_by(reads.c.time, reads.c.article)):
            clicks[read.reader].append(read)
        events = [Event(*row) for row in page]
        yield [
            replace(e, history=[c.article for c in clicks[e.reader] if c.time < e.time][-limit:])
            if e.history is None
            else e
            for e in events
        ]
