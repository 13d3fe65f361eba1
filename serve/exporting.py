"""The store, written out as logs."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import islice
from typing import IO, Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import sqlalchemy as sa

from newsbase.errors import InputError
from newsbase.io.location import Location, Place
from newsbase.io.times import HOUR, NEVER, TIME
from newsbase.ragged import Ragged
from newsrec.data import mind, sample
from newsrec.data.readers.files import EARLIER, SINCE
from newsrec.data.records import to_milliseconds
from newsrec.signals.changes import signed_keys
from newsrec.signals.readers import Entry, Reader
from serve.list_ids import origin_of
from serve.store import articles, keys, readers
from serve.store.database import Database
from serve.store.secrets import is_generated

MARKER = "EXPORTED.txt"
EARLIER_SPAN, LEAN_SPAN = 168 * HOUR, 48 * HOUR
ROWS_AT_ONCE = 20_000
TEXT, IDS = pa.string(), pa.list_(pa.string())
IMPRESSIONS = pa.schema(
    {"impression_id": TEXT, "user_id": TEXT, "time": TIME, "history": IDS, "candidates": IDS}
    | {"clicked": IDS, "click_times": pa.list_(TIME), "placement": TEXT, "context": TEXT}
    | {"model": TEXT}
)
DISMISSALS = pa.schema({"user_id": TEXT, "article_id": TEXT, "time": TIME})
ARTICLES = pa.schema(
    dict.fromkeys(["id", "title", "topic", "subtopic", "abstract", "url", "image"], TEXT)
    | {"title_entities": TEXT, "tags": IDS, "attributes": TEXT, "deleted": pa.bool_()}
    | dict.fromkeys(["published", "added_to_store", "expires"], TIME)
)
NAMES = {
    "parquet": {
        "impressions": "behaviors.parquet",
        "earlier": f"{EARLIER}.parquet",
        "dismissals": "dismissals.parquet",
        "articles": "articles.parquet",
    },
    "mind": {"impressions": "behaviors.tsv", "earlier": f"{EARLIER}.tsv", "articles": "news.tsv"},
}
Layout = Literal["parquet", "mind"]


class _Ids:
    """The id of every key. It reads further ones as writes go on beside the export."""

    def __init__(self, database: Database) -> None:
        self._database, self._ids = database, pa.array([""])
        self.used: set[int] = set()
        """The keys that have been asked for."""

    def of(self, signed: np.ndarray) -> pa.Array:
        if (wanted := np.abs(signed)).max(initial=0) >= len(self._ids):
            more = pa.array(keys.ids_after(self._database, len(self._ids) - 1), TEXT)
            self._ids = pa.concat_arrays([self._ids, more])
        self.used.update(np.flatnonzero(np.bincount(wanted)).tolist())
        return self._ids.take(wanted)

    def lists(self, signed: Ragged) -> pa.Array:
        return pa.ListArray.from_arrays(signed.offsets.astype(np.int32), self.of(signed.values))


def _context_columns(texts: list[str | None]) -> list[list[str | None]]:
    """Split contexts into their placements and the rest."""
    parts = {}
    for text in set(texts):
        named = json.loads(text or "{}")
        parts[text] = named.pop("placement", None), json.dumps(named) if named else None
    return [[parts[text][column] for text in texts] for column in (0, 1)]


def _name(reader: Reader) -> str:
    """Anonymous impressions that share an id counted as one reader's, so a replay must see one."""
    return reader.name or (f"anonymous:{reader.entries[0].id}" if len(reader.entries) > 1 else "")


def _impressions(rows: list[tuple[Reader, Entry]], ids: _Ids) -> pa.Table:
    entries = [entry for _, entry in rows]
    columns = [
        [entry.id for entry in entries],
        [_name(reader) for reader, _ in rows],
        [entry.time for entry in entries],
        ids.lists(signed_keys([reader.history_of(entry) for reader, entry in rows])),
        ids.lists(signed_keys([entry.shown for entry in entries])),
        ids.lists(Ragged.from_lists([[key for _, key in entry.clicks] for entry in entries])),
        [[time for time, _ in entry.clicks] for entry in entries],
        *_context_columns([entry.context for entry in entries]),
        [origin_of(entry.id).model for entry in entries],
    ]
    return pa.table(columns, IMPRESSIONS)


def _articles(database: Database, is_wanted: Callable[[sa.Row], bool]) -> Iterator[pa.Table]:
    """An id that was never posted gets an empty title, so that its impressions can be read.

    A deleted article has expired, so that no list that is made from the export has it.
    """
    now = to_milliseconds(None)
    for page in articles.everything(database):
        rows = [
            row._asdict()
            | {"title": row.title or "", "tags": row.tags and json.loads(row.tags)}
            | {"title_entities": row.entities, "added_to_store": row.added}
            | ({"expires": min(row.expires or now, now)} if row.deleted else {})
            for row in filter(is_wanted, page)
        ]
        yield pa.Table.from_pylist(rows, ARTICLES)


def _tables(
    database: Database, since: int, until: int, is_lean: bool
) -> Iterator[tuple[str, pa.Table]]:
    """Yield the store in blocks, each with its role. The articles come last, so none is missing."""
    ids = _Ids(database)
    start = max(since - (LEAN_SPAN if is_lean else EARLIER_SPAN), 0)
    dismissed: list[tuple[str, int, int]] = []

    def entries() -> Iterator[tuple[Reader, Entry]]:
        for reader in readers.active_since(database, start):
            own = reader.dismissed.items()
            dismissed.extend((reader.name, key, t) for key, t in own if since <= t < until)
            for entry in reader.entries[reader.place_of(start) : reader.place_of(until)]:
                yield reader, entry

    remaining = entries()
    while rows := list(islice(remaining, ROWS_AT_ONCE)):
        yield "earlier", _impressions([row for row in rows if row[1].time < since], ids)
        yield "impressions", _impressions([row for row in rows if row[1].time >= since], ids)
    if dismissed:
        names, wanted, times = zip(*dismissed, strict=True)
        yield "dismissals", pa.table([names, ids.of(np.array(wanted)), times], DISMISSALS)

    def is_wanted(row: sa.Row) -> bool:
        return not is_lean or row.key in ids.used or (row.added or 0) >= since - EARLIER_SPAN

    yield from (("articles", table) for table in _articles(database, is_wanted))


def _mind_lines(table: pa.Table) -> Iterable[str]:
    if table.schema == ARTICLES:
        rows = table.rename_columns({"title_entities": "entities"}).drop_columns("expires")
        return map(mind.article_line, rows.to_pylist())
    table = table.set_column(2, "time", table["time"].cast(pa.int64()))
    return map(mind.impression_line, *(column.to_pylist() for column in table.columns[:6]))


def _writer(
    stack: ExitStack, file: IO[bytes], layout: Layout, schema: pa.Schema
) -> Callable[[pa.Table], Any]:
    if layout == "mind":
        return lambda table: file.write("".join(_mind_lines(table)).encode())
    return stack.enter_context(pq.ParquetWriter(file, schema, compression="zstd")).write_table


def export_logs(
    database: Database,
    out: Place,
    since: int = 0,
    until: int = NEVER,
    layout: Layout = "parquet",
    is_lean: bool = False,
) -> dict[str, int]:
    """Write the impressions from `since` to just before `until`, and all articles.

    The week before is kept beside them, or models would be judged on whose counts are fresher.
    A lean export keeps only two days of that, and only recent articles and those that it names.
    """
    if layout not in NAMES:
        raise InputError(f"The format must be parquet or mind, not '{layout}'.")
    folder, names = Location.of(out), NAMES[layout]
    ours = {SINCE, *(name for each in NAMES.values() for name in each.values())}
    present = {name for name in ours if (folder / name).is_file()}
    if present and not (folder / MARKER).is_file():
        raise InputError(f"{folder} holds logs that were not exported; name another folder.")
    (folder / MARKER).write(b"Written by `newsdesk rec export`, which may overwrite these logs.\n")
    if is_generated(database):
        (folder / sample.MARKER).write(b"Exported from a store whose traffic is generated.\n")
    counts: dict[str, int] = {"impressions": 0}
    with ExitStack() as stack:  # files are replaced in the reverse order, so the articles first

        def opened(role: str, schema: pa.Schema) -> Callable[[pa.Table], Any]:
            file = stack.enter_context((folder / names[role]).replace())
            return _writer(stack, file, layout, schema)

        writers = {"impressions": opened("impressions", IMPRESSIONS)}
        for role, table in _tables(database, since, until, is_lean):
            if role in names and len(table):
                writers[role] = writers.get(role) or opened(role, table.schema)
                writers[role](table)
                counts[role] = counts.get(role, 0) + len(table)
    written = {names[role] for role in writers}
    if "earlier" in writers:
        (folder / SINCE).write(f"{np.datetime64(since, 'ms')}Z\n".encode())
        written.add(SINCE)
    for stale in (folder / name for name in present - written):
        stale.filesystem.delete_file(stale.path)
    return {role: counts.get(role, 0) for role in ("articles", "impressions")}
