"""From version 1 of the store to version 2.

Version 1 had a row for each impression. They become readers' records, from which the histories and
the counts are worked out again.
"""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import count, groupby, islice

import sqlalchemy as sa

from newsrec.signals.changes import Change, events_of
from newsrec.signals.readers import Entry, Event, Reader
from serve.store import records
from serve.store.tallies import Tallies

NEW_TABLES = """
CREATE TABLE newsdesk_changes
    (seq BIGINT NOT NULL PRIMARY KEY, written BIGINT NOT NULL, latest BIGINT NOT NULL, events BLOB);
CREATE TABLE newsdesk_snapshots (seq BIGINT NOT NULL, begun BIGINT NOT NULL, part INTEGER NOT NULL,
    data BLOB NOT NULL, PRIMARY KEY (seq, begun, part));
CREATE TABLE newsdesk_chores (name TEXT NOT NULL PRIMARY KEY, time BIGINT NOT NULL);
CREATE TABLE newsdesk_keys (key INTEGER NOT NULL PRIMARY KEY, id TEXT NOT NULL UNIQUE);
CREATE TABLE newsdesk_readers (reader BLOB NOT NULL, page INTEGER NOT NULL,
    earliest BIGINT NOT NULL, latest BIGINT NOT NULL, data BLOB NOT NULL,
    PRIMARY KEY (reader, page));
CREATE TABLE newsdesk_rejected (model TEXT NOT NULL PRIMARY KEY);
DROP TABLE newsdesk_vectors;
CREATE TABLE newsdesk_vectors (model TEXT NOT NULL, content BIGINT NOT NULL,
    stored BIGINT NOT NULL, data BLOB NOT NULL, PRIMARY KEY (model, content));
CREATE INDEX ix_newsdesk_vectors_stored ON newsdesk_vectors (stored);
ALTER TABLE newsdesk_articles ADD COLUMN url TEXT;
ALTER TABLE newsdesk_articles ADD COLUMN image TEXT;
ALTER TABLE newsdesk_articles ADD COLUMN subtopic TEXT;
ALTER TABLE newsdesk_articles ADD COLUMN tags TEXT;
ALTER TABLE newsdesk_articles ADD COLUMN attributes TEXT;
ALTER TABLE newsdesk_articles ADD COLUMN expires BIGINT;
ALTER TABLE newsdesk_articles ADD COLUMN predicted_tags TEXT;
CREATE TABLE newsdesk_rules
    (name TEXT NOT NULL PRIMARY KEY, seq BIGINT NOT NULL, rule TEXT NOT NULL);
CREATE TABLE newsdesk_secrets (name TEXT NOT NULL PRIMARY KEY, value TEXT NOT NULL);
ALTER TABLE newsdesk_deployments ADD COLUMN time BIGINT;
CREATE TABLE newsdesk_experiments (seq BIGINT NOT NULL PRIMARY KEY, control TEXT NOT NULL,
    challenger TEXT NOT NULL, share DOUBLE PRECISION NOT NULL, started BIGINT NOT NULL,
    ended BIGINT, outcome TEXT);
CREATE TABLE newsdesk_hours (hour BIGINT NOT NULL, model TEXT NOT NULL, placement TEXT NOT NULL,
    SUMS, views BIGINT NOT NULL, PRIMARY KEY (hour, model, placement));
CREATE TABLE newsdesk_trials (trial BIGINT NOT NULL PRIMARY KEY, SUMS, lists BIGINT NOT NULL);
CREATE TABLE newsdesk_decisions (seq BIGINT NOT NULL PRIMARY KEY, decision TEXT NOT NULL);
DROP TABLE newsdesk_feedback;
DROP TABLE newsdesk_reads
"""
SUMS = """units BIGINT NOT NULL, exposures BIGINT NOT NULL, clicks BIGINT NOT NULL,
    exposures_squared BIGINT NOT NULL, clicks_squared BIGINT NOT NULL, products BIGINT NOT NULL"""
_IMPRESSIONS = sa.table(
    "newsdesk_impressions",
    *map(sa.column, ("id", "reader", "time")),
    *(sa.column(name, sa.JSON) for name in ("shown", "clicked", "history")),
)


def _insert(connection: sa.Connection, table: str, columns: str, rows: list) -> None:
    names = columns.split()
    if rows:
        statement = sa.table(table, *map(sa.column, names)).insert()
        connection.execute(statement, [dict(zip(names, row, strict=True)) for row in rows])


def _events(connection: sa.Connection) -> Iterator[Event]:
    """Yield all impressions, reader by reader."""
    connection.exec_driver_sql(
        "CREATE INDEX newsdesk_in_order ON newsdesk_impressions (reader, id)"
    )
    key = _IMPRESSIONS.c.reader, _IMPRESSIONS.c.id
    query = first = sa.select(_IMPRESSIONS).order_by(*key).limit(5000)
    while rows := connection.execute(query).all():
        yield from (Event(*row) for row in rows)
        query = first.where(sa.tuple_(*key) > (rows[-1].reader, rows[-1].id))


def _changes(connection: sa.Connection, keys: Mapping[str, int]) -> Iterator[tuple[bytes, Change]]:
    for owner, events in groupby(_events(connection), records.owner_of):
        own = sorted(events, key=lambda event: (event.time, event.id))
        entries = [Entry.of(event, keys) for event in own]
        yield records.address(owner), Change.of(Reader(own[0].reader), entries, is_whole=True)


def migrate(connection: sa.Connection) -> None:
    binary = "BLOB" if connection.dialect.name == "sqlite" else "BYTEA"
    for statement in NEW_TABLES.replace("BLOB", binary).replace("SUMS", SUMS).split(";"):
        connection.exec_driver_sql(statement)
    ids = sorted(connection.scalars(sa.text("SELECT id FROM newsdesk_articles")))
    keys = defaultdict(count(len(ids) + 1).__next__, zip(ids, count(1)))
    clock = connection.execute(sa.text("SELECT clock FROM newsdesk_state")).scalar_one()
    log = "newsdesk_changes", "seq written latest events"
    _insert(connection, *log, [(clock, time.time_ns(), 0, None)])
    changes = _changes(connection, keys)
    while page := dict(islice(changes, 200)):
        Tallies.of(page.values()).write(connection)
        rows = [row for key, each in page.items() for row in records.rows_of(key, each.after)]
        _insert(connection, "newsdesk_readers", "reader page earliest latest data", rows)
        events, clock = events_of(page.values()), clock + 1
        latest = int(events.views["time"].max(initial=0))
        _insert(connection, *log, [(clock, time.time_ns(), latest, events.packed())])
    _insert(connection, "newsdesk_keys", "id key", list(keys.items()))
    connection.execute(sa.text("UPDATE newsdesk_state SET clock = :clock"), {"clock": clock})
    connection.exec_driver_sql("DROP TABLE newsdesk_impressions")
