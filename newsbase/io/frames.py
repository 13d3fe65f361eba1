"""Tables in memory, from pandas, polars, Arrow or Ray Data, which stand wherever a file may."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from newsbase.errors import InputError
from newsbase.io.location import Location

Data = Any
"""A path or URI, or a pandas, polars, Arrow or Ray table."""
Columns = dict[str, pa.Array | list[Any]]


def is_data(value: object) -> bool:
    """Return whether the value is a path or a table. This imports none of the tables' libraries."""
    if isinstance(value, str | os.PathLike | Location | Frame):
        return True
    libraries = {kind.__module__.partition(".")[0] for kind in type(value).__mro__}
    has_columns = hasattr(type(value), "columns") or hasattr(type(value), "read_all")
    return has_columns and bool(libraries & {"pandas", "polars", "pyarrow", "ray"})


def _from_pandas(series: Any) -> pa.Array | list[Any]:
    try:
        return _plain(pa.array(series, from_pandas=True))
    except (pa.ArrowException, OverflowError):  # it mixes types, as JSON may
        return series.astype(object).where(series.notna(), None).tolist()


def _plain(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return a copy of just these values, so that sending a slice does not send its whole table."""
    values = pa.concat_arrays(values.chunks if isinstance(values, pa.ChunkedArray) else [values])
    if pa.types.is_dictionary(values.type):
        return _plain(values.dictionary).take(values.indices)
    return values.cast(pa.string()) if pa.types.is_string_view(values.type) else values


@dataclass(frozen=True, eq=False)
class Frame:
    """A table in memory. Only the columns that are read are ever converted."""

    label: str
    """What messages call it."""
    names: list[str]
    rows: int
    size: int
    """About how many bytes it holds."""
    data: Any
    """A pandas DataFrame, an Arrow table or a Ray dataset."""
    is_clean: bool = False
    """Whether Newsdesk made it, so that its cells are read verbatim."""

    @staticmethod
    def of(table: Any, label: str) -> "Frame":
        if hasattr(type(table), "materialize"):  # Ray Data, which would otherwise run for each pass
            table = table.materialize()
            return Frame(
                label, table.columns() or [], table.count(), table.size_bytes() or 0, table
            )
        if hasattr(type(table), "iloc"):  # pandas, where a named index is a column too
            named = [name for name in table.index.names if name and name not in table.columns]
            table = (table.reset_index(named) if named else table).rename(columns=str)
            size = int(table.memory_usage(deep=True).sum())
            return Frame(label, list(table), len(table), size, table)
        if hasattr(type(table), "lazy"):  # polars
            table = table.lazy().collect().to_arrow()
        table = pa.table(table)
        return Frame(label, table.column_names, len(table), table.nbytes, table)

    def __str__(self) -> str:
        return self.label

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        # A worker is sent the rows that it parses, and must not be sent all the others.
        return Frame, (self.label, self.names, self.rows, self.size, None)

    def batches(self, names: Collection[str], size: int) -> Iterator[Columns]:
        """Yield the named columns, in runs of rows that hold about `size` bytes."""
        data, step = self.data, max(size * self.rows // max(self.size, 1), 1)
        starts = range(0, self.rows, step)
        if hasattr(type(data), "iloc"):
            for start in starts:
                yield {name: _from_pandas(data[name].iloc[start : start + step]) for name in names}
            return
        if hasattr(type(data), "materialize"):
            tables = data.iter_batches(batch_format="pyarrow", batch_size=step)
        else:
            tables = (data.slice(start, step) for start in starts)
        for table in tables:
            yield {name: _plain(table[name]) for name in names}

    def records(self, names: Collection[str]) -> Iterator[dict[str, Any]]:
        """Yield each row as a mapping of the named columns, without its empty cells."""
        for batch in self.batches(names, self.size):
            columns = (v if isinstance(v, list) else v.to_pylist() for v in batch.values())
            for row in zip(*columns, strict=True):
                yield {k: v for k, v in zip(batch, row, strict=True) if v is not None}


Input = Location | Frame


def as_input(data: Data, label: str) -> Input:
    """Return a path as a Location, and a table as a Frame that messages call "the LABEL table"."""
    if isinstance(data, Frame):
        return data
    if isinstance(data, str | os.PathLike | Location):
        return Location.of(data)
    if not is_data(data):
        raise InputError(
            f"The {label} must be a path, or a pandas, polars, Arrow or Ray table, "
            f"not a {type(data).__name__}."
        )
    return Frame.of(data, f"the {label} table")
