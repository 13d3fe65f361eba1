"""What a check says about any tables: their columns, their first rows, and what was skipped."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from newsbase.errors import InputError
from newsbase.io.download import is_url
from newsbase.io.files import File
from newsbase.io.frames import Data
from newsbase.io.listing import every_file
from newsbase.io.location import Location
from newsbase.io.tables import HEAD_BYTES, Piece, Rows, Table, pieces
from newsbase.io.tables.base import MAX_PROBLEMS
from newsbase.io.tables.workbook import Sheet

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


def _skipped_in(folder: Location, read: set[tuple[str, str | None]]) -> Iterator[str]:
    """Yield each file that is not read, or the highest folder around it that has none that is."""
    files = every_file(folder)
    used = [path for path, file in files.items() if (file.location.path, file.member) in read]
    if not used and len(files) == 1:  # a feed, which is read as a table in memory
        return
    starts = {path[:depth] for path in used for depth in range(len(path) + 1)}
    for path in files.keys() - starts:
        depth = next(n for n in range(1, len(path) + 1) if path[:n] not in starts)
        ending = "/" if depth < len(path) else ""
        yield "/".join([str(folder).rstrip("/"), *path[:depth]]) + ending


def not_read(
    places: Iterable[Data], tables: Sequence[Table], also: Iterable[File] = ()
) -> list[str]:
    """List the sheets, files and whole folders at the places that none of the tables comes from."""
    files = [table.file for table in tables if isinstance(table.file, File)]
    read = {(file.location.path, file.member) for file in (*files, *also)}
    sheets = [table for table in tables if isinstance(table, Sheet)]
    skipped = {f"{sheet.file}, sheet {name}" for sheet in sheets for name in sheet.skipped}
    for place in places:
        if isinstance(place, str | os.PathLike | Location) and not is_url(place):
            skipped.update(_skipped_in(Location.of(place), read))
    return sorted(skipped)
