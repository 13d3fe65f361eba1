"""A table in memory, read like a file."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from newsbase.io.frames import Columns, Frame
from newsbase.io.tables.base import Table
from newsbase.io.tables.layout import Layout, find_header
from newsbase.io.tables.rows import Rows
from newsbase.reading import Reading


class InMemory(Table):
    format = "in memory"
    file: Frame

    def __init__(self, frame: Frame, layouts: Sequence[Layout], reading: Reading) -> None:
        self.file = frame
        if frame.is_clean:
            reading = replace(reading, verbatim=True)
        self.header = find_header([frame.names], layouts, reading, frame)[1]

    def parts(self, size: int) -> Iterator[tuple[Columns, range]]:
        """Yield some rows' columns, by our names, and their positions in the table."""
        names, start = self.header.stored, 0
        for batch in self.file.batches(set(names.values()), size):
            stop = start + len(next(iter(batch.values())))
            yield {ours: batch[name] for ours, name in names.items()}, range(start, stop)
            start = stop

    def read(self, part: tuple[Columns, range]) -> Iterator[Rows]:
        columns, rows = part
        yield Rows(columns, np.arange(len(rows)), f"{self.file}, row", lambda: rows.start)
