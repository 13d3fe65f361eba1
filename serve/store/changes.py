"""Following the writes, one sequence number after another."""

from collections.abc import Iterator
from typing import NamedTuple

import sqlalchemy as sa

from serve.store.database import Database
from serve.store.tables import changes

ROWS = 256
_SEQ = sa.bindparam("seq", type_=sa.BigInteger)
_WRITTEN = sa.select(changes.c.written).where(changes.c.seq == _SEQ)
_EVENTS = sa.case((changes.c.seq > _SEQ, changes.c.events)).label("events")
_FROM = sa.select(changes.c.seq, changes.c.written, changes.c.latest, _EVENTS)
_FROM = _FROM.where(changes.c.seq >= _SEQ).order_by(changes.c.seq).limit(ROWS)
_ENDS = (
    sa.select(end(changes.c.seq)).correlate(None).scalar_subquery()
    for end in (sa.func.min, sa.func.max)
)
_AROUND = sa.select(changes.c.seq, changes.c.written).where(changes.c.seq.in_([_SEQ, *_ENDS]))
_AROUND = _AROUND.order_by(changes.c.seq)


class Diverged(Exception):
    """The store no longer has the change that a follower saw last.

    It was restored, or lost writes in a failover, or has deleted changes that the follower missed.
    """


class Position(NamedTuple):
    seq: int
    written: int


def position_of(database: Database, seq: int) -> Position:
    if not (rows := database.rows(_WRITTEN, seq=seq)):
        raise Diverged
    return Position(seq, rows[0].written)


def holds(connection: sa.Connection, position: Position) -> bool:
    return connection.scalar(_WRITTEN, {"seq": position.seq}) == position.written


def newest(database: Database, seen: Position | None = None) -> Position:
    """Return the last change, having checked that the one `seen` was not undone.

    That one may have been deleted for its age.
    """
    rows = [Position(*row) for row in database.rows(_AROUND, seq=seen.seq if seen else -1)]
    if seen and seen not in rows and seen.seq >= rows[0].seq:
        raise Diverged
    return rows[-1]


def after(database: Database, position: Position) -> Iterator[sa.Row]:
    """Yield the later rows of `changes`."""
    while True:
        rows = database.rows(_FROM, seq=position.seq)
        if not rows or rows[0][:2] != position:
            raise Diverged
        yield from rows[1:]
        if len(rows) < ROWS:
            return
        position = Position(*rows[-1][:2])
