"""What every format of table provides."""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np
import pyarrow as pa

from newsbase.errors import InputError
from newsbase.io.files import File
from newsbase.io.frames import Frame
from newsbase.io.lines import CHUNK_BYTES
from newsbase.io.tables.layout import Header
from newsbase.io.tables.nested import nested
from newsbase.io.tables.rows import MALFORMED, Rows

T = TypeVar("T")
PIECE_BITS = 28
"""A row's position is its piece's number shifted by this many bits, plus its own number."""
MAX_PROBLEMS = 20
HEAD_BYTES = 1 << 18


class Table:
    """A file, sheet or frame whose header has been found."""

    file: File | Frame
    format: str
    header: Header

    def parts(self, size: int) -> Iterable[Any]:
        """Yield small descriptions of the table's parts, of about `size` bytes each, in order."""
        raise NotImplementedError

    def read(self, part: Any) -> Iterator[Rows]:
        """Yield the header's stored columns in one of `parts`. It may run in another process."""
        raise NotImplementedError

    def rows(self, part: Any) -> Iterator[Rows]:
        """Yield the rows of one of `parts` that meet the conditions, with all our columns."""
        header = self.header
        names = {ours: str(field) for ours, field in header.fields.items()}

        def completed(rows: Rows, ours: Iterable[str]) -> Rows:
            columns = dict(rows.columns)
            for name in ours:
                column, path = header.fields[name]
                if column in header.folders:
                    columns[name] = pa.repeat(header.folders[column], len(rows))
                columns[name] = nested(columns[name], path)
            return replace(rows, columns=columns, names=names, verbatim=header.reading.verbatim)

        for rows in self.read(part):
            rows = completed(rows, header.conditions)
            if header.conditions:
                keep = rows.meet(header.conditions)
                if MALFORMED in rows:
                    keep |= np.array(list(map(bool, rows.values(MALFORMED))), bool)
                rows = rows.where(keep)
            yield completed(rows, header.fields.keys() - header.conditions.keys())

    def changed(self, **header: Any) -> Self:
        """Return the table with other values in its header."""
        table = copy(self)
        table.header = replace(self.header, **header)
        return table

    def with_options(self, **options: Any) -> Self:
        """Return the table with other values in the fields of its `Reading`."""
        return self.changed(reading=replace(self.header.reading, **options))


@dataclass(frozen=True)
class Piece:
    """One part of a table, which one task parses."""

    table: Table
    part: Any
    number: int

    def parse(
        self, parser: Callable[[Rows, Table], T], problems: list[str] | None = None
    ) -> Iterator[T]:
        """Yield what the parser makes of the rows.

        With `problems`, a mistake is noted there instead of being raised, and its rows are skipped.
        """
        for rows in self.table.rows(self.part):
            rows = replace(rows, origin=self.number << PIECE_BITS)
            while len(rows):
                try:
                    if MALFORMED in rows:
                        faults = rows.values(MALFORMED)
                        rows.refuse(list(map(bool, faults)), "{}", faults)
                    parsed = parser(rows, self.table)
                except InputError as error:
                    if problems is None or not error.rows or len(problems) >= MAX_PROBLEMS:
                        raise
                    problems.append(str(error))
                    rows = rows.where(~np.isin(rows.numbers, error.rows))
                else:
                    yield parsed
                    break


def pieces(tables: Iterable[Table], size: int = CHUNK_BYTES) -> Iterator[Piece]:
    """Cut the tables into pieces of about `size` bytes, in order."""
    parts = ((table, part) for table in tables for part in table.parts(size))
    return (Piece(table, part, number) for number, (table, part) in enumerate(parts))


def scan(tables: Iterable[Table]) -> Iterator[Rows]:
    """Yield all rows a few at a time, for a search that mostly ends near the start."""
    return filter(
        len, (r for each in pieces(tables, HEAD_BYTES) for r in each.table.rows(each.part))
    )
