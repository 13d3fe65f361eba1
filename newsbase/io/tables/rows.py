"""Some rows of a table, as text whatever the format, and able to say where each came from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from newsbase.errors import InputError
from newsbase.ragged import flat

MALFORMED = "malformed"
"""A column that says what is wrong with a row as a whole, if anything."""
TEXTS = pa.list_(pa.string())


def as_text(value: object) -> str:
    """Return a value as text. 12.0 becomes `12`, as whole numbers often pass through floats."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)


def is_list(values: pa.Array | list[Any]) -> bool:
    if isinstance(values, list):
        return any(isinstance(value, list) for value in values)
    return pa.types.is_list(values.type) or pa.types.is_large_list(values.type)


def _texts(values: pa.Array) -> pa.Array:
    if pa.types.is_floating(values.type):  # Arrow would write large ones with an exponent
        values = values.cast(pa.float64())
        return pa.array(map(as_text, pc.if_else(pc.is_nan(values), None, values).to_pylist()))
    return values.cast(pa.string()).fill_null("")


@dataclass(frozen=True)
class Rows:
    """Raw rows of a table, before they are parsed."""

    columns: Mapping[str, pa.Array | list[Any]]
    """The values by our column names. A column that mixes types is a Python list."""
    numbers: np.ndarray
    """Each row's line or row number within its piece, from 0."""
    source: str
    """The start of a message about a row, such as `news.csv, line`."""
    first_number: Callable[[], int]
    """Returns the number that the source gives to the piece's first line or row."""
    origin: int = 0

    def __len__(self) -> int:
        return len(self.numbers)

    def __contains__(self, column: str) -> bool:
        return column in self.columns

    @property
    def positions(self) -> np.ndarray:
        """Numbers that rise through the input, with gaps, and so restore its order."""
        return self.origin + self.numbers.astype(np.int64)

    def where(self, keep: np.ndarray) -> "Rows":
        columns = {
            name: list(compress(values, keep)) if isinstance(values, list) else values.filter(keep)
            for name, values in self.columns.items()
        }
        return replace(self, columns=columns, numbers=self.numbers[keep])

    def values(self, column: str) -> list[Any]:
        """Return a column in the file's own types, or all None if there is no such column."""
        values = self.columns.get(column, [None] * len(self))
        return values if isinstance(values, list) else values.to_pylist()

    def text(self, column: str) -> pa.Array:
        """Return a column as trimmed text, which is empty for a missing value or column."""
        if (values := self.columns.get(column)) is None:
            return pa.repeat("", len(self))
        if isinstance(values, list) or pa.types.is_nested(values.type):
            values = self.values(column)
            nested = [isinstance(value, list | dict) for value in values]
            self.refuse(nested, f"'{column}' must be one value, not a list or an object")
            values = pa.array(map(as_text, values), pa.string())
        return pc.utf8_trim_whitespace(_texts(values))

    def optional(self, column: str) -> pa.Array:
        """Return a column as trimmed text, with null in place of empty text."""
        texts = self.text(column)
        filled = pc.not_equal(pc.binary_length(texts), 0)
        # The texts are fresh from trimming, so their buffers can take a new mask without a copy.
        return pa.Array.from_buffers(
            texts.type, len(texts), [filled.buffers()[1], *texts.buffers()[1:]]
        )

    def ids(self, column: str, required: bool = True) -> pa.Array:
        """Return a column of ids. `12.0` becomes `12`: pandas writes ids so when one is missing."""
        texts = self.text(column)
        if required:
            self.refuse(pc.equal(texts, ""), f"'{column}' is empty")
        if pc.any(pc.ends_with(texts, ".0")).as_py():
            return pc.replace_substring_regex(texts, r"^(\d+)\.0$", r"\1")
        return texts

    def lists(self, column: str, limit: int) -> pa.ListArray:
        """Return a list column, or text split at white space, as lists of at most `limit` texts."""
        values = self.columns[column]
        if not is_list(values):
            lists = pc.ascii_split_whitespace(self.optional(column))
        elif isinstance(values, list):
            items = (each if isinstance(each, list) else as_text(each).split() for each in values)
            lists = pa.array([list(map(as_text, each)) for each in items], TEXTS)
        else:
            lengths = values.value_lengths().fill_null(0).to_numpy()
            offsets = pa.array(np.append(0, lengths.cumsum()), pa.int32())
            lists = pa.ListArray.from_arrays(offsets, _texts(flat(values).flatten()))
        too_long = pc.greater(lists.value_lengths().fill_null(0), limit)
        self.refuse(too_long, f"'{column}' is longer than the limit of {limit:,} items")
        return lists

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
        error = InputError(f"{self.place(rows[0])}: {cause}." + (more and f" See also {more}."))
        error.rows = rows.tolist()
        raise error
