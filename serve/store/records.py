"""Readers' records as rows. The newest part is one row, so a request reads a reader by one key."""

import hashlib
from bisect import bisect_left
from collections.abc import Collection, Sequence

import msgspec
import sqlalchemy as sa
from msgspec.structs import replace

from newsbase.io.times import NEVER
from newsrec.data.readers.histories import DERIVED_HISTORY
from newsrec.signals.memory import REMEMBERED
from newsrec.signals.readers import Event, Reader
from serve.store.tables import readers

KEPT_ENTRIES = REMEMBERED + 14
"""Page 0 keeps at least this many entries, so that a late click seldom needs another page."""
KEPT_CLICKS = 2 * DERIVED_HISTORY
PAGE_ENTRIES = 32
Row = tuple[bytes, int, int, int, bytes]

encode = msgspec.msgpack.Encoder().encode
decode = msgspec.msgpack.Decoder(Reader).decode
_IS_WANTED = readers.c.reader.in_(sa.bindparam("readers", expanding=True))
_NEWEST = sa.select(readers.c.reader, readers.c.data).where(_IS_WANTED, readers.c.page == 0)


def owner_of(event: Event, is_whole: bool = True) -> str:
    """Return whose record an event joins. Each anonymous impression has one of its own.

    Anonymous parts find each other by their id. In logs, only the id and the time name one.
    """
    return event.reader or f"\t{event.id}\t{event.time if is_whole else ''}"


def address(name: str) -> bytes:
    """Return the key of a reader's rows. It outlives an erasure, so it is only a hash."""
    return hashlib.blake2b(name.encode(), digest_size=16).digest()


def newest(connection: sa.Connection, addresses: Collection[bytes]) -> dict[bytes, Reader]:
    """Return page 0 of those readers who have one."""
    rows = connection.execute(_NEWEST, {"readers": list(addresses)}).all()
    return {reader: decode(data) for reader, data in rows}


def _joined(older: Sequence[Reader], reader: Reader) -> Reader:
    parts = [*older, reader]
    return replace(
        reader,
        entries=[entry for part in parts for entry in part.entries],
        click_times=b"".join(part.click_times for part in parts),
        click_keys=b"".join(part.click_keys for part in parts),
        pages=reader.pages - len(older),
    )


def _pages(key: bytes) -> sa.Select:
    return sa.select(readers.c.data).where(readers.c.reader == key).order_by(readers.c.page)


def whole(connection: sa.Connection, key: bytes) -> Reader:
    """Return all of a reader's record, as it was at one moment."""
    first, *older = [*map(decode, connection.scalars(_pages(key)))] or [Reader()]
    return _joined(older, first)


def extended(connection: sa.Connection, key: bytes, reader: Reader, count: int) -> Reader:
    """Return a record together with the `count` pages before it."""
    wanted = readers.c.page.between(max(reader.pages - count, 0) + 1, reader.pages)
    return _joined([*map(decode, connection.scalars(_pages(key).where(wanted)))], reader)


def reaches(reader: Reader, time: int) -> bool:
    """Return whether a record has all that was remembered at a time, without its older pages."""
    if not reader.pages or time == NEVER:
        return True
    clicks = memoryview(reader.click_times).cast("q")
    has_history = len(clicks) < KEPT_CLICKS or bisect_left(clicks, time) >= DERIVED_HISTORY
    return has_history and reader.place_of(time) >= REMEMBERED


def _row(key: bytes, page: int, reader: Reader) -> Row:
    entries = reader.entries
    earliest, latest = (entries[0].time, entries[-1].time) if entries else (NEVER, 0)
    if reader.dismissed:
        latest = max(latest, *reader.dismissed.values())
    return key, page, earliest, latest, encode(reader)


def rows_of(key: bytes, reader: Reader) -> list[Row]:
    """Return a record as rows: page 0, and further pages if it has outgrown that."""
    count = (len(reader.entries) - KEPT_ENTRIES) // PAGE_ENTRIES
    if count < 1:
        return [_row(key, 0, reader)]
    entries, times, keys = reader.entries, reader.click_times, reader.click_keys
    moved, surplus = count * PAGE_ENTRIES, max(len(keys) // 4 - KEPT_CLICKS, 0)
    rows = []
    for number in range(count):
        start, stop = surplus * number // count, surplus * (number + 1) // count
        own = entries[number * PAGE_ENTRIES : (number + 1) * PAGE_ENTRIES]
        page = Reader("", own, times[8 * start : 8 * stop], keys[4 * start : 4 * stop])
        rows.append(_row(key, reader.pages + 1 + number, page))
    rest = replace(reader, entries=entries[moved:], pages=reader.pages + count)
    rest.click_times, rest.click_keys = times[8 * surplus :], keys[4 * surplus :]
    rest.note(entry.id for entry in entries[:moved])
    return [*rows, _row(key, 0, rest)]


def drop_pages(connection: sa.Connection, key: bytes, after: int = 0) -> None:
    """Delete the pages whose entries are about to be written again, or erased."""
    connection.execute(readers.delete().where(readers.c.reader == key, readers.c.page > after))
