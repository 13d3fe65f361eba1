"""What every format of table provides."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from newsbase.errors import InputError
from newsbase.io.files import File
from newsbase.io.frames import Frame
from newsbase.io.tables.layout import Header
from newsbase.io.tables.rows import MALFORMED, Rows

T = TypeVar("T")
PIECE_BITS = 28
"""A row's position is its piece's number shifted by this many bits, plus its own number."""
MAX_PROBLEMS = 20


class Table:
    """A file, sheet or frame whose header has been found."""

    file: File | Frame
    format: str
    header: Header

    def parts(self, size: int) -> Iterable[Any]:
        """Yield small descriptions of the table's parts, of about `size` bytes each, in order."""
        raise NotImplementedError

    def read(self, part: Any) -> Iterator[Rows]:
        """Yield the rows of one of `parts`. It may run in another process."""
        raise NotImplementedError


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
        for rows in self.table.read(self.part):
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
                    rows = rows.where(~np.isin(np.arange(len(rows)), error.rows))
                else:
                    yield parsed
                    break
