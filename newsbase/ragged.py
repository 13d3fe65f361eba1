"""Rows of unequal length as two flat arrays, so that memory follows the real sizes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
import pyarrow as pa


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def distinct(values: np.ndarray) -> np.ndarray:
    """Return the sorted distinct values, several times faster than np.unique, which hashes."""
    ordered = np.sort(values)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)]]


def runs(offsets: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """Yield runs of adjacent rows with about `size` values each, given the rows' offsets."""
    cuts = np.flatnonzero(np.diff(offsets[:-1] // size)) + 1
    return filter(len, np.split(np.arange(len(offsets) - 1), cuts))


def flat(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def with_column(table: pa.Table, name: str, values: pa.Array | pa.ChunkedArray) -> pa.Table:
    """Return the table with other values in one of its columns, which keeps its place."""
    return table.set_column(table.column_names.index(name), name, values)


@dataclass(frozen=True)
class Ragged:
    """Row i is `values[offsets[i]:offsets[i + 1]]`."""

    values: np.ndarray
    offsets: np.ndarray

    @staticmethod
    def from_lists(rows: Sequence[Sequence[object]], dtype: type = np.int64) -> "Ragged":
        lengths = np.fromiter(map(len, rows), np.int64, len(rows))
        return Ragged(np.fromiter(chain.from_iterable(rows), dtype), offsets_of(lengths))

    @staticmethod
    def from_arrays(rows: Sequence[np.ndarray]) -> "Ragged":
        return Ragged(np.concatenate(rows), offsets_of(np.array([len(row) for row in rows])))

    @staticmethod
    def by_owner(values: np.ndarray, owner: np.ndarray, rows: int) -> "Ragged":
        """Divide values that are in row order, given the row of each."""
        return Ragged(values, offsets_of(np.bincount(owner, minlength=rows)))

    @staticmethod
    def of_slices(values: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> "Ragged":
        offsets = offsets_of(lengths)
        index = np.arange(offsets[-1]) + (starts - offsets[:-1]).repeat(lengths)
        return Ragged(values[index], offsets)

    @staticmethod
    def from_arrow(column: pa.Array | pa.ChunkedArray) -> "Ragged":
        """Convert a column of lists. A null row becomes an empty one."""
        lists = flat(column)
        lengths = lists.value_lengths().fill_null(0).to_numpy()
        return Ragged(lists.flatten().to_numpy(zero_copy_only=False), offsets_of(lengths))

    def to_arrow(self, valid: np.ndarray | None = None) -> pa.ListArray:
        """Convert to a column of lists. Vectors are laid end to end, and invalid rows are null."""
        width = int(np.prod(self.values.shape[1:]))
        offsets = pa.array(self.offsets * width, pa.int32())
        mask = None if valid is None else pa.array(~valid)
        return pa.ListArray.from_arrays(offsets, self.values.reshape(-1), mask=mask)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> np.ndarray:
        return self.values[self.offsets[row] : self.offsets[row + 1]]

    @cached_property
    def lengths(self) -> np.ndarray:
        return self.offsets[1:] - self.offsets[:-1]

    @cached_property
    def owner(self) -> np.ndarray:
        """The row of each value."""
        return np.arange(len(self)).repeat(self.lengths)

    @cached_property
    def place(self) -> np.ndarray:
        """The position of each value within its row."""
        return np.arange(len(self.values)) - self.offsets[:-1].repeat(self.lengths)

    def like(self, values: np.ndarray) -> "Ragged":
        """Return other values, divided into the same rows."""
        return Ragged(values, self.offsets)

    def sums(self) -> np.ndarray:
        return np.bincount(self.owner, self.values, len(self))

    def slice(self, start: int, stop: int) -> "Ragged":
        offsets = self.offsets[start : stop + 1]
        return Ragged(self.values[offsets[0] : offsets[-1]], offsets - offsets[0])

    def take(self, rows: np.ndarray) -> "Ragged":
        starts = self.offsets[rows]
        return Ragged.of_slices(self.values, starts, self.offsets[rows + 1] - starts)

    def where(self, keep: np.ndarray) -> "Ragged":
        """Return the same rows with only the marked values."""
        if keep.all():
            return self
        return Ragged(self.values[keep], offsets_of(keep)[self.offsets])

    def head(self, count: int) -> "Ragged":
        return Ragged.of_slices(self.values, self.offsets[:-1], np.minimum(self.lengths, count))

    def tail(self, count: int) -> "Ragged":
        lengths = np.minimum(self.lengths, count)
        return Ragged.of_slices(self.values, self.offsets[1:] - lengths, lengths)

    def padded(self, fill: int = 0) -> np.ndarray:
        """Return a matrix of [rows, longest row], with at least one column."""
        shape = (len(self), self.lengths.max(initial=1), *self.values.shape[1:])
        matrix = np.full(shape, fill, self.values.dtype)
        matrix[self.owner, self.place] = self.values
        return matrix
