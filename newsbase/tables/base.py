"""What every format of table provides."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from newsbase.errors import InputError
from newsbase.files import File
from newsbase.tables.layout import Header
from newsbase.tables.rows import MALFORMED, Rows

T = TypeVar("T")
PIECE_BITS = 28
"""A row's position is its piece's number, shifted by this, plus its own."""
MAX_PROBLEMS = 20


class Table:
    file: File
    format: str
    header: Header

    def parts(self, size: int) -> Iterable[Any]:
        """Small descriptions of about `size` bytes each, in order."""
        raise NotImplementedError

    def read(self, part: Any) -> Iterator[Rows]:
        raise NotImplementedError


@dataclass(frozen=True)
class Piece:
    table: Table
    part: Any
    number: int

    def parse(
        self, parser: Callable[[Rows, Table], T], problems: list[str] | None = None
    ) -> Iterator[T]:
        """With `problems`, a mistake is noted there, and parsing goes on without its rows."""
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
