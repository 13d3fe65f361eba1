"""Parquet, by row groups."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from newsbase.errors import InputError
from newsbase.io.files import File
from newsbase.io.tables.base import Table
from newsbase.io.tables.layout import Layout, find_header
from newsbase.io.tables.rows import Rows
from newsbase.reading import Reading

BATCH_ROWS = 65_536


class Parquet(Table):
    format = "Parquet"
    file: File

    def __init__(self, file: File, layouts: Sequence[Layout], reading: Reading) -> None:
        self.file = file
        with self._open() as parquet:
            self.header = find_header([parquet.schema_arrow.names], layouts, reading, file)[1]

    @contextmanager
    def _open(self) -> Iterator[pq.ParquetFile]:
        try:
            with self.file.random_access() as stream:
                yield pq.ParquetFile(stream)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{self.file} is not a whole Parquet file: {error}") from None

    def parts(self, size: int) -> Iterator[tuple[list[int], int]]:
        """Yield lists of row groups, each with the number of rows before it."""
        with self._open() as parquet:
            groups = list(map(parquet.metadata.row_group, range(parquet.num_row_groups)))
        before = np.cumsum([(0, 0), *((g.num_rows, g.total_byte_size) for g in groups)], 0)[:-1]
        for share in np.unique(before[:, 1] // size):
            some = np.flatnonzero(before[:, 1] // size == share).tolist()
            yield some, int(before[some[0], 0])

    def read(self, part: tuple[list[int], int]) -> Iterator[Rows]:
        (groups, before), names, done = part, self.header.stored, 0
        with self._open() as parquet:
            for batch in parquet.iter_batches(BATCH_ROWS, groups, list(set(names.values()))):
                columns = {ours: batch[name] for ours, name in names.items()}
                numbers = np.arange(done, done := done + len(batch))
                yield Rows(columns, numbers, f"{self.file}, row", lambda: before + 1)
