"""Deleting what is no longer needed. Every replica offers to, and one does it."""

import time

import sqlalchemy as sa

from newsbase.io.times import HOUR
from newsrec.data.records import to_milliseconds
from serve.settings import ServeSettings
from serve.store import dialects, models, readers, snapshots
from serve.store.database import Database
from serve.store.tables import changes, chores, vectors

SWEEP_EVERY = 6 * HOUR
VECTOR_HOURS = 30 * 24
"""How much longer than the window a vector stays cached. It is encoded again if needed."""
SPARE_PAGES = 16_000
"""Free pages up to this number stay in a SQLite file, for the next writes."""


def claim(database: Database, chore: str, now: int, every: int) -> bool:
    """Return whether this caller is to do a chore, which nobody else then does for a while."""
    recent = sa.select(chores).where(chores.c.name == chore, chores.c.time > now - every)
    if database.rows(recent):
        return False
    with database.writing() as write:
        if write.connection.execute(recent).first():
            return False
        dialects.put(write.connection, chores, [(chore, now)])
    return True


def renew(database: Database, chore: str, now: int) -> None:
    with database.transaction() as connection:
        dialects.put(connection, chores, [(chore, now)])


def release(database: Database, chore: str) -> None:
    database.delete(chores, chores.c.name == chore)


def _shrink(database: Database) -> None:
    """Give SQLite's free space back. A file from the first release only reuses them."""
    ((can_shrink,),) = database.rows(sa.text("PRAGMA auto_vacuum"))
    ((free,),) = database.rows(sa.text("PRAGMA freelist_count"))
    for _ in range((free - SPARE_PAGES) // 500 if can_shrink else 0):
        with database.connected() as connection:  # only a script runs the pragma to its end
            connection.connection.executescript("PRAGMA incremental_vacuum(500)")
        time.sleep(0.05)
    ((written,),) = database.rows(
        sa.select(changes.c.written).order_by(changes.c.seq.desc()).limit(1)
    )
    if time.time_ns() - written > 3e9:  # while writes go on, the log would only grow again
        database.empty_log()


def sweep(database: Database, settings: ServeSettings) -> None:
    now = to_milliseconds(None)
    snapshots.prune(database)
    if claim(database, "vectors", now, SWEEP_EVERY):
        unused = now - round((settings.window_hours + VECTOR_HOURS) * HOUR)
        is_retired = vectors.c.model.not_in(models.in_use())
        is_settled = vectors.c.stored < now - HOUR  # or its deployment may be under way
        database.delete(vectors, (is_retired & is_settled) | (vectors.c.stored < unused))
    if settings.retention_days is not None:
        cutoff = now - round(settings.retention_days * 24 * HOUR)
        if claim(database, "retention", cutoff, SWEEP_EVERY):
            readers.drop_before(database, cutoff)
    if database.is_sqlite:
        _shrink(database)
