"""Snapshots of the counts, which let the store delete the changes before them."""

import time

import sqlalchemy as sa

from serve.store import changes, dialects
from serve.store.changes import Position
from serve.store.database import Database
from serve.store.tables import changes as log
from serve.store.tables import snapshots

PART_BYTES = 2 << 20
DUE_BYTES = 32 << 20
DUE_SECONDS = 600
"""A snapshot is due once the changes since the last are this large, or this old."""
GRACE_SECONDS = 30
"""Changes stay this long, for the replicas that have not yet seen them."""

_NEWEST = sa.select(snapshots.c.seq, snapshots.c.begun).where(snapshots.c.part == 0)
_NEWEST = _NEWEST.order_by(snapshots.c.seq.desc(), snapshots.c.begun.desc()).limit(1)


def _seconds_ago(seconds: float) -> int:
    return time.time_ns() - round(seconds * 1e9)


def _start(database: Database) -> int:
    """Return the last change that the snapshot holds."""
    rows = database.rows(_NEWEST) or database.rows(sa.select(sa.func.min(log.c.seq)))
    return rows[0][0]


def load(database: Database) -> tuple[bytes | None, Position]:
    """Return the newest snapshot, if there is one, and the position from which to go on."""
    if not (newest := database.rows(_NEWEST)):
        position = changes.position_of(database, _start(database))
        return load(database) if database.rows(_NEWEST) else (None, position)
    query = sa.select(snapshots).filter_by(**newest[0]._asdict())
    parts = [row.data for (row,) in database.paged(query, snapshots.c.part, size=1)]
    if not database.rows(query.where(snapshots.c.part == 0)):  # a newer one has replaced it
        return load(database)
    return b"".join(parts), changes.position_of(database, newest[0].seq)


def is_due(database: Database, cutoff: int) -> bool:
    """Return whether enough changes with events from before `cutoff` have piled up."""
    figures = sa.func.min(log.c.written), sa.func.sum(sa.func.length(log.c.events))
    query = sa.select(*figures).where(log.c.seq > _start(database), log.c.latest < cutoff)
    ((oldest, size),) = database.rows(query)
    return oldest is not None and (oldest < _seconds_ago(DUE_SECONDS) or (size or 0) > DUE_BYTES)


def save(database: Database, data: bytes, position: Position) -> None:
    """Store a snapshot in small transactions, so that other writes need not wait."""
    begun = time.time_ns()
    for start in reversed(range(0, len(data), PART_BYTES)):
        with database.transaction() as connection:
            if not changes.holds(connection, position):
                raise changes.Diverged
            part = position.seq, begun, start // PART_BYTES, data[start : start + PART_BYTES]
            dialects.put(connection, snapshots, [part])
        time.sleep(0.01)


def prune(database: Database) -> None:
    """Delete the older snapshots, and the changes that the newest one holds."""
    if not (newest := database.rows(_NEWEST)):
        return
    database.delete(snapshots, sa.tuple_(*_NEWEST.selected_columns) < tuple(newest[0]), size=1)
    is_old = log.c.seq <= newest[0].seq, log.c.written < _seconds_ago(GRACE_SECONDS)
    query = sa.select(log.c.seq, log.c.events.is_(None)).where(*is_old).order_by(log.c.seq.desc())
    for last, is_empty in database.rows(query.limit(1)):
        database.delete(log, log.c.seq < last, size=64)
        if not is_empty:  # its row stays, since followers check their position against it
            with database.transaction() as connection:
                connection.execute(log.update().where(log.c.seq == last).values(events=None))
