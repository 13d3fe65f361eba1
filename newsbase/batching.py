"""One worker's share of the rows, and its shuffled batches."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

BLOCK_BYTES = 32 << 20
TOGETHER = "together"
"""An optional column. Neighbouring rows with one value in it stay neighbours."""


def _shuffled(block: pa.Table, rng: np.random.Generator) -> pa.Table:
    if TOGETHER not in block.column_names:
        return block.take(rng.permutation(len(block)))
    runs = np.diff(block[TOGETHER].to_numpy(), prepend=-1).astype(bool).cumsum()
    return block.take(np.argsort(rng.random(len(block) + 1)[runs], kind="stable"))


def block_rows(rows: int, size: int) -> int:
    """How many rows to shuffle at once. A power of two, which small changes of size leave alone."""
    return 2 ** min(max(BLOCK_BYTES * rows // max(size, 1), 1).bit_length() - 1, 16)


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
        rows, step = len(table), block_rows(len(table), table.nbytes)
        return Shard(lambda: (table.slice(i, step) for i in range(0, rows, step)), rows, rows)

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
            left = _shuffled(block, rng).combine_chunks()
            while 0 < size <= len(left):
                yield left.slice(0, size)
                left, size = left.slice(size), next(sizes, 0)
