"""What a check says about any tables: their columns, their first rows, and what was skipped."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from newsbase.errors import InputError
from newsbase.io.download import is_url, without_secrets
from newsbase.io.files import File
from newsbase.io.frames import Data, Frame, as_input
from newsbase.io.listing import every_file
from newsbase.io.location import Location
from newsbase.io.tables import HEAD_BYTES, Piece, Rows, Table, pieces
from newsbase.io.tables.base import MAX_PROBLEMS
from newsbase.io.tables.delimited import Unheaded
from newsbase.io.tables.workbook import Sheet
from newsbase.reading import DEFAULT_READING, Reading, conditions

T = TypeVar("T")
Report = dict[str, Any]
Preview = Callable[[Rows, Table], list[Report]]
SAMPLE = 2_000
FIRST_ROWS = 5


@contextmanager
def collecting(problems: list[str]) -> Iterator[None]:
    """Note the mistake that ends the block, unless it may follow from the ones before it."""
    try:
        yield
    except InputError as error:
        if not problems:
            problems.append(str(error))


def parsed(
    tables: Sequence[Table], parser: Callable[[Rows, Table], T], problems: list[str]
) -> Iterator[T]:
    for piece in pieces(tables):
        try:
            yield from piece.parse(parser, problems)
        except InputError as error:
            problems.append(str(error))
        if len(problems) >= MAX_PROBLEMS:
            problems.append("There are too many problems, so the counts stop here.")
            return


def _parsed_start(piece: Piece, preview: Preview) -> Iterator[list[Report]]:
    def start(rows: Rows, table: Table) -> list[Report]:
        return preview(rows.take(np.arange(min(len(rows), 100))), table)[:FIRST_ROWS]

    with suppress(InputError):
        yield from piece.parse(start, [])


def _first_rows(table: Table, preview: Preview) -> list[Report]:
    """Return the table's first sound rows, as they are understood. Its problems are found later."""
    for piece in islice(pieces([table], HEAD_BYTES), 50):
        for rows in filter(None, _parsed_start(piece, preview)):
            filled = [name for name in rows[0] if any(row[name] not in (None, "") for row in rows)]
            return [{name: row[name] for name in filled} for row in rows]
    return []


def described(tables: Sequence[Table], preview: Preview | None = None) -> list[Report]:
    """Describe the tables. Shards that are read alike are listed once."""
    alike: dict[str, Report] = {}
    for table in tables:
        header = table.header
        about = {"holds": header.layout.name, "format": table.format, "columns": header.read}
        if str(about) not in alike:
            first = _first_rows(table, preview) if preview else []
            entry = {"file": str(table.file), "shards": 0, **about, "unread": header.unread}
            alike[str(about)] = entry | {"first_rows": first}
        alike[str(about)]["shards"] += 1
    return list(alike.values())


def not_read(
    places: Iterable[Data], tables: Sequence[Table], also: Iterable[File] = ()
) -> list[str]:
    """List the sheets, files and whole folders at the places that none of the tables comes from."""
    read = {
        (f.location.path, f.member)
        for f in (*(t.file for t in tables), *also)
        if isinstance(f, File)
    }
    skipped = [
        f"{t.file}, sheet {name}" for t in tables if isinstance(t, Sheet) for name in t.skipped
    ]
    for place in places:
        if place is None or is_url(place) or isinstance(source := as_input(place, "given"), Frame):
            continue
        files = (
            every_file(source) if source.is_folder() or source.name.lower().endswith(".zip") else {}
        )
        used = [path for path, file in files.items() if (file.location.path, file.member) in read]
        starts = {path[:depth] for path in used for depth in range(len(path) + 1)}
        for path in files.keys() - starts:
            depth = next(n for n in range(1, len(path) + 1) if path[:n] not in starts)
            skipped.append(
                "/".join([str(source).rstrip("/"), *path[:depth]])
                + ("/" if depth < len(path) else "")
            )
    return sorted(set(skipped))


def _changed(reading: Reading, names: Iterable[str], usual: Reading) -> Report:
    return {
        n: getattr(reading, n)
        for n in names
        if getattr(reading, n) and getattr(reading, n) != getattr(usual, n)
    }


def understood(reading: Reading, inputs: Mapping[str, Sequence[Table]]) -> Report:
    """Return the options with which each input was read, in the form of a YAML file of them."""
    general = "timezone keyword_separator clean_urls skip_other_pages last_title verbatim escapes"
    options = _changed(reading, general.split(), DEFAULT_READING)
    options |= {"attributes": list(reading.attributes)} if reading.attributes else {}
    for name, tables in inputs.items():
        if not tables:
            continue
        header, own = tables[0].header, dict[str, Any]()
        given = reading.path(name) if name in ("articles", "clicks", "views") else None
        if isinstance(given, str | os.PathLike | Location):
            own["path"] = without_secrets(str(given)) if is_url(given) else str(given)
        # A column that some shard lacks, or calls otherwise, is left to be found again.
        common = {
            k: v for k, v in header.read.items() if all(t.header.read.get(k) == v for t in tables)
        }
        named = {k: v for k, v in header.reading.columns.items() if k in header.layout.columns}
        if not isinstance(tables[0], Unheaded):
            own["columns"] = {k: v for k, v in (named | common).items() if k.isidentifier()}
        own["where"] = {str(header.fields[k]): list(v) for k, v in header.conditions.items()}
        own["clicked"] = (
            conditions(header.reading.clicked) if name in ("logs", "clicks", "views") else {}
        )
        own |= _changed(
            reading.of(name), ("timezone", "keyword_separator", "escapes", "verbatim"), reading
        )
        own |= _changed(header.reading, ["date_order"], DEFAULT_READING)
        if (encoding := header.reading.encoding) != "utf-8":
            own["encoding"] = encoding if isinstance(encoding, str) else dict(encoding)
        options[name] = {key: value for key, value in own.items() if value}
    return {key: value for key, value in options.items() if value}
