"""One worker's share of the rows, and its shuffled batches."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

BLOCK_ROWS = 65_536


@dataclass(frozen=True)
class Shard:
    blocks: Callable[[], Iterable[pa.Table]]
    """Starts a pass over this worker's rows, the same each time."""
    rows: int
    total: int
    """Rows over all workers."""

    @staticmethod
    def of(table: pa.Table) -> "Shard":
        """All of a table, for training in one process."""
        starts = range(0, len(table), BLOCK_ROWS)
        return Shard(lambda: (table.slice(i, BLOCK_ROWS) for i in starts), len(table), len(table))

    def steps(self, batch_size: int) -> int:
        return -(-self.total // batch_size)

    def batches(self, batch_size: int, rng: np.random.Generator) -> Iterator[pa.Table]:
        """Every row once, shuffled within its block, in exactly `steps(batch_size)` batches.

        Workers whose shards differ by a row thus take equally many steps and drop nothing.
        """
        steps = self.steps(batch_size)
        sizes = iter(np.diff(np.arange(steps + 1) * self.rows // max(steps, 1)))
        size, left = next(sizes, 0), None
        for block in self.blocks():
            if left is not None:
                block = pa.concat_tables([left, block])
            left = block.take(rng.permutation(len(block))).combine_chunks()
            while 0 < size <= len(left):
                yield left.slice(0, size)
                left, size = left.slice(size), next(sizes, 0)
