"""All that the store holds about a reader, by key."""

from collections import defaultdict
from collections.abc import Collection, Iterable

import sqlalchemy as sa

from newsrec.data.schema import NEVER
from newsrec.signals.memory import REMEMBERED
from newsrec.signals.readers import Event, Reader
from serve.store.database import Database
from serve.store.tables import dismissals, impressions, reads, trails


def with_impressions(
    connection: sa.Connection, names: Collection[str], since: int = NEVER
) -> dict[str, Reader]:
    """Return the readers, with their impressions from `since` on and those remembered by then."""
    theirs, time = sa.select(impressions).where(impressions.c.reader.in_(names)), impressions.c.time
    back = sa.func.row_number().over(partition_by=impressions.c.reader, order_by=time.desc())
    earlier = theirs.add_columns(back.label("back")).where(time < since).subquery()
    remembered = sa.select(*earlier.c[:-1]).where(earlier.c.back <= REMEMBERED)
    readers: dict[str, Reader] = defaultdict(Reader)
    rows = connection.execute(sa.union_all(remembered, theirs.where(time >= since)))
    for event in sorted((Event(*row) for row in rows), key=lambda each: (each.time, each.id)):
        readers[event.reader].impressions.append(event)
    return readers


def add_reads(
    connection: sa.Connection, readers: dict[str, Reader], names: Collection[str]
) -> None:
    for row in connection.execute(reads.select().where(reads.c.reader.in_(names))):
        readers[row.reader].reads[row.article, row.impression] = row.time


def get(database: Database, name: str, clicks: int) -> Reader:
    """Return what a request needs of a reader, with at most their newest `clicks`."""
    newest = reads.select().where(reads.c.reader == name).limit(clicks)
    newest = newest.order_by(reads.c.time.desc(), reads.c.article.desc())
    unwanted = sa.select(dismissals.c.article).where(dismissals.c.reader == name)
    with database.engine.connect() as connection:
        reader = with_impressions(connection, [name])[name]
        reader.reads = {(r.article, r.impression): r.time for r in connection.execute(newest)}
        reader.dismissed = set(connection.scalars(unwanted))
    return reader


def dismiss(database: Database, pairs: Iterable[tuple[str, str]]) -> None:
    """Store pairs of a reader and an article that they do not want."""
    if rows := [{"reader": reader, "article": article} for reader, article in sorted(pairs)]:
        with database.writing() as (connection, _):
            connection.execute(database.insert(dismissals).on_conflict_do_nothing(), rows)


def erase(database: Database, reader: str) -> None:
    with database.writing() as (connection, _):
        for table in (impressions, reads, dismissals, trails):
            connection.execute(table.delete().where(table.c.reader == reader))
    if database.is_sqlite:  # the write-ahead log still holds the old pages
        with database.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
