"""Some rows of a table, as text whatever the format, and able to say where each came from."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from newsbase.errors import InputError
from newsbase.io.tables.values import (
    NULLS,
    TEXTS,
    Values,
    as_text,
    is_list,
    is_null,
    list_of,
    texts,
    with_items,
)

MALFORMED = "malformed"
"""A column that says what is wrong with a row as a whole, if anything."""
ANY = "*"
"""In a condition, this stands for every value that is not empty."""
ROUNDED = r"(?i)^-?\d([.,]\d+)?e\+\d+$|^\d{16,}\.0$"
"""Matches a whole number that has passed through a float too small for its digits."""


def _comparable(values: pa.Array) -> pa.Array:
    """Fold case and width, `1.0` into `1`, and all marks of a missing value into empty text."""
    folded = pc.utf8_rtrim(pc.utf8_lower(pc.utf8_normalize(values, "NFKC")), ".")
    plain = pc.replace_substring_regex(folded, r"^(-?\d+)\.0+$", r"\1")
    return pc.if_else(is_null(values), "", plain)


def _unbracketed(cells: pa.Array) -> pa.Array:
    """Turn lists that pandas or a database wrote as text into ids with spaces between them."""
    if not pc.any(pc.is_in(pc.utf8_slice_codeunits(cells, 0, 1), pa.array("[{"))).as_py():
        return cells
    cells = pc.replace_substring_regex(cells, r"np\.\w+\(([^)]*)\)", r"\1")
    quoted, plain = (
        pc.ascii_trim_whitespace(
            pc.replace_substring_regex(cells, rf"^[\[{{]|[\]}}]$|{between}", " ")
        )
        for between in ("""['"],?""", ",")
    )
    inner = pc.if_else(pc.match_substring_regex(cells, """['"]"""), quoted, plain)
    inner = pc.if_else(pc.equal(inner, ""), None, inner)
    return pc.if_else(pc.match_substring_regex(cells, r"(?s)^[\[{].*[\]}]$"), inner, cells)


@dataclass(frozen=True)
class Rows:
    """Raw rows of a table, before they are parsed."""

    columns: Mapping[str, Values]
    """The values by our column names."""
    numbers: np.ndarray
    """Each row's line or row number within its piece, from 0."""
    source: str
    """The start of a message about a row, such as `news.csv, line`."""
    first_number: Callable[[], int]
    """Returns the number that the source gives to the piece's first line or row."""
    origin: int = 0
    names: Mapping[str, str] = field(default_factory=dict)
    """The table's own name for each column, which messages use."""
    verbatim: bool = False
    """Whether cells are taken as they are, as `Reading.verbatim` asks."""

    def __len__(self) -> int:
        return len(self.numbers)

    def __contains__(self, column: str) -> bool:
        return column in self.columns

    @property
    def positions(self) -> np.ndarray:
        """Numbers that rise through the input, with gaps, and so restore its order."""
        return self.origin + self.numbers.astype(np.int64)

    def take(self, rows: np.ndarray) -> "Rows":
        columns = {
            name: [values[row] for row in rows] if isinstance(values, list) else values.take(rows)
            for name, values in self.columns.items()
        }
        return replace(self, columns=columns, numbers=self.numbers[rows])

    def where(self, keep: np.ndarray) -> "Rows":
        return self if keep.all() else self.take(np.flatnonzero(keep))

    def values(self, column: str) -> list[Any]:
        """Return a column in the file's own types, or all None if there is no such column."""
        return list_of(self.columns.get(column, [None] * len(self)))

    def cells(self, column: str) -> list[Any]:
        """Return `values`, with None for each text that marks a missing value."""
        marks = () if self.verbatim else NULLS
        values = self.values(column)
        return [None if isinstance(v, str) and v.strip() in marks else v for v in values]

    def text(self, column: str) -> pa.Array:
        """Return a column as trimmed text, which is empty for a missing value or column."""
        if (values := self.columns.get(column)) is None:
            return pa.repeat("", len(self))
        if isinstance(values, list) or pa.types.is_nested(values.type):
            values, name = list_of(values), self.names.get(column, column)
            self.refuse(
                [isinstance(value, list | dict) for value in values],
                f"'{name}' must be one value, not {{}}. Name a part of it, as in --column "
                f"{column}={name}.0 or {name}.FIELD, or leave it out with --column {column}=",
                values,
            )
        return pc.utf8_trim_whitespace(texts(values))

    def optional(self, column: str) -> pa.Array:
        """Return a column as trimmed text, with null for empty text and marks such as `NULL`."""
        cells = self.text(column)
        filled = pc.not_equal(cells, "") if self.verbatim else pc.invert(is_null(cells))
        # The texts are fresh from trimming, so their buffers can take a new mask without a copy.
        return pa.Array.from_buffers(
            cells.type, len(cells), [filled.buffers()[1], *cells.buffers()[1:]]
        )

    def ids(self, column: str, required: bool = True) -> pa.Array:
        """Return a column of ids. `12.0` becomes `12`: pandas writes ids so when one is missing."""
        cells = self.optional(column).fill_null("")
        lost = f"'{column}' is {{}}, which has lost digits. Export the column as text"
        if required:
            self.refuse(pc.equal(cells, ""), f"'{column}' is empty")
        if getattr(self.columns.get(column), "type", None) == pa.float32():
            is_rounded = pc.greater_equal(self.columns[column], 2.0**24).fill_null(False)
            self.refuse(is_rounded, lost, cells)
        is_whole = pc.any(pc.ends_with(cells, ".0")).as_py()
        if not self.verbatim and (is_whole or b"+" in cells.buffers()[2].to_pybytes()):
            self.refuse(pc.match_substring_regex(cells, ROUNDED), lost, cells)
        if is_whole:
            return pc.replace_substring_regex(cells, r"^(\d+)\.0$", r"\1")
        return cells

    def lists(self, column: str, limit: int) -> pa.ListArray:
        """Return a list column, or lists written as text, as lists of at most `limit` texts."""
        values = self.columns[column]
        if not is_list(values):
            cells = self.optional(column)
            cause = f"'{column}' was cut short with '...' when it was saved"
            if (lists := _unbracketed(cells)) is not cells:
                self.refuse(pc.match_substring(lists, " ... ").fill_null(False), cause)
            lists = pc.ascii_split_whitespace(lists)
        elif isinstance(values, list):
            items = (each if isinstance(each, list) else as_text(each).split() for each in values)
            lists = pa.array([list(map(as_text, each)) for each in items], TEXTS)
        else:
            lists = with_items(values, texts(values.flatten()))
        too_long = pc.greater(lists.value_lengths().fill_null(0), limit)
        self.refuse(too_long, f"'{column}' is longer than the limit of {limit:,} items")
        return lists

    def has_any(self, column: str, wanted: Iterable[str]) -> np.ndarray:
        """Return whether each row has one of the values in the column, or in its list there."""
        owner, values = np.arange(len(self)), self.columns[column]
        if is_list(values):
            lists = self.lists(column, 2**31 - 1)
            owner, values = pc.list_parent_indices(lists).to_numpy(), lists.flatten()
        coded = texts(values).dictionary_encode()
        found, listed = _comparable(pc.utf8_trim_whitespace(coded.dictionary)), list(wanted)
        fits = pc.is_in(found, _comparable(pa.array(listed, pa.string())))
        if ANY in listed:
            fits = pc.or_(fits, pc.not_equal(found, ""))
        return np.bincount(owner, np.asarray(fits)[coded.indices.to_numpy()], len(self)) > 0

    def meet(self, conditions: Mapping[str, list[str]]) -> np.ndarray:
        """Return whether each row has one of the values in each of the columns."""
        return np.logical_and.reduce([self.has_any(*each) for each in conditions.items()])

    def place(self, row: int) -> str:
        return f"{self.source} {self.first_number() + self.numbers[row]}"

    def refuse(self, bad: object, cause: str, values: Any = None) -> None:
        """Raise an InputError if any row is marked `bad`. The first one's value fills `{}`."""
        rows = np.flatnonzero(np.asarray(bad))
        if not len(rows):
            return
        if values is not None:
            cause = cause.replace("{}", str(values[rows[0]])[: 200 if cause == "{}" else 60])
        others = self.numbers[rows[1:6]] + self.first_number()
        more = ", ".join(map(str, others)) + (" and more" if len(rows) > 6 else "")
        cause += (
            "" if cause.endswith("=") else "."
        )  # a full stop would look like the option's value
        error = InputError(f"{self.place(rows[0])}: {cause}" + (more and f" See also {more}."))
        error.rows = self.numbers[rows].tolist()
        raise error
