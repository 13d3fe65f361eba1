"""Reading, describing and erasing what the store holds about readers."""

import json
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa

from newsrec.data.records import to_datetime, to_milliseconds
from newsrec.signals.readers import MOST_MARKS, Reader, mark_of, unpacked
from serve.list_ids import origin_of
from serve.store import dialects, keys, records
from serve.store.database import Database, pages
from serve.store.experiments import ARMS
from serve.store.tables import readers

Range = tuple[bytes, bytes]
"""The addresses after the first one, up to and including the second."""
LAST_ADDRESS = b"\xff" * 16


def get(database: Database, names: Sequence[str]) -> list[Reader]:
    """Return what requests need of each reader, in one query."""
    addresses = list(map(records.address, names))
    with database.connected() as connection:
        found = records.newest(connection, set(addresses))
    return [found.get(each) or Reader() for each in addresses]


def active_since(database: Database, time: int) -> Iterator[Reader]:
    """Yield the whole record of each reader who did something at that time or later."""
    query = sa.select(readers.c.reader, readers.c.data)
    query = query.where(readers.c.page == 0, readers.c.latest >= time)
    for piece in ranges(database):
        for row in database.rows(query.where(_within(piece))):
            if (reader := records.decode(row.data)).pages:
                with database.connected() as connection:
                    reader = records.whole(connection, row.reader)
            yield reader


def ranges(database: Database, rows: int = 1_000) -> Iterator[Range]:
    """Cut the table into pieces, so that no query of a scan takes long."""
    column, last = readers.c.reader, b""
    further = sa.select(column).order_by(column).offset(rows).limit(1)
    while found := database.rows(further.where(column > last)):
        yield last, found[0].reader
        last = found[0].reader
    yield last, LAST_ADDRESS


def _within(piece: Range) -> sa.ColumnElement[bool]:
    return (readers.c.reader > piece[0]) & (readers.c.reader <= piece[1])


def named_within(database: Database, piece: Range, since: int) -> list[Reader]:
    """Return what requests need of each reader who has an id, and was active since a time."""
    query = sa.select(readers.c.data).where(readers.c.page == 0, readers.c.latest >= since)
    found = (records.decode(row.data) for row in database.rows(query.where(_within(piece))))
    return [reader for reader in found if reader.name]


def describe(database: Database, name: str) -> dict[str, Any]:
    """Return all that is stored about a reader, in terms of article ids."""
    with database.connected() as connection:
        reader = records.whole(connection, records.address(name))
    lists = [reader.click_keys, *(e.shown + (e.history or b"") for e in reader.entries)]
    ids = keys.ids_of(database, {*map(abs, unpacked(b"".join(lists))), *reader.dismissed})

    def named(signed: bytes) -> list[str]:
        return [ids[abs(key)] for key in unpacked(signed)]

    impressions = []
    for entry in reader.entries:
        context = json.loads(entry.context or "{}")
        impressions.append(
            {
                "id": entry.id,
                "time": to_datetime(entry.time),
                "shown": named(entry.shown),
                "clicks": [{"id": ids[key], "time": to_datetime(t)} for t, key in entry.clicks],
                "placement": context.pop("placement", None),
                "context": context,
                "model": origin_of(entry.id).model,
                "history": None if entry.history is None else named(entry.history),
            }
        )
    return {
        "id": name,
        "history": named(reader.click_keys),
        "impressions": impressions,
        "dismissed": [{"id": ids[k], "time": to_datetime(t)} for k, t in reader.dismissed.items()],
        "experiments": [
            {"experiment": trial // 2, "arm": ARMS[trial % 2], "exposures": shown, "clicks": clicks}
            for trial, (shown, clicks) in reader.trials.items()
        ],
        "erased": to_datetime(reader.erased) if reader.erased else None,
    }


def erase(database: Database, name: str) -> None:
    """Replace a record by the time of its erasure, and marks by which to refuse its events."""
    address = records.address(name)
    with database.writing() as write:
        old = records.newest(write.connection, [address]).get(address) or Reader()
        marks = old.erased_marks + old.marks + b"".join(mark_of(e.id) for e in old.entries)
        left = Reader(erased=to_milliseconds(None), erased_marks=marks[-8 * MOST_MARKS :])
        records.drop_pages(write.connection, address)
        dialects.put(write.connection, readers, records.rows_of(address, left))
    database.empty_log()  # it still holds the old pages


def _trim(connection: sa.Connection, address: bytes, time: int) -> list[records.Row]:
    reader = records.whole(connection, address)
    del reader.entries[: reader.place_of(time)]
    cut = bisect_left(memoryview(reader.click_times).cast("q"), time)
    reader.click_times, reader.click_keys = (
        reader.click_times[8 * cut :],
        reader.click_keys[4 * cut :],
    )
    records.drop_pages(connection, address, after=-1)
    is_needed = reader.entries or reader.dismissed or reader.erased
    return records.rows_of(address, reader) if is_needed else []


def drop_before(database: Database, time: int) -> None:
    """Delete all earlier impressions and clicks. Dismissals and erasures stay."""
    query = sa.select(readers.c.reader).distinct().where(readers.c.earliest < time)
    for piece in ranges(database):
        for page in pages(database.rows(query.where(_within(piece))), 50):
            with database.writing() as write:
                rows = [row for each in page for row in _trim(write.connection, each.reader, time)]
                dialects.put(write.connection, readers, rows)
