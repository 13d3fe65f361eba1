"""One worker's share of the rows, and its shuffled batches."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TypeVar

import numpy as np
import pyarrow as pa

from newsbase.ragged import offsets_of
from newsbase.runner import Blocks

T = TypeVar("T")
BLOCK_BYTES = 32 << 20
TOGETHER = "together"
"""An optional column. Shuffling keeps adjacent rows together if they have one value in it."""
LENGTH = "length"
"""An optional column. Rows with like values in it share a batch, which needs little padding."""
POOLED_BATCHES = 48


def _shuffled(block: pa.Table, rng: np.random.Generator) -> pa.Table:
    if TOGETHER not in block.column_names:
        return block.take(rng.permutation(len(block)))
    runs = np.diff(block[TOGETHER].to_numpy(), prepend=-1).astype(bool).cumsum()
    return block.take(np.argsort(rng.random(len(block) + 1)[runs], kind="stable"))


def _by_length(batches: Iterator[pa.Table], rng: np.random.Generator) -> Iterator[pa.Table]:
    """Deal the rows of every few batches again, into batches of the same sizes and like lengths."""
    for first in batches:
        if LENGTH not in first.column_names:
            yield first
            continue
        pool = [first, *islice(batches, POOLED_BATCHES - 1)]
        rows = pa.concat_tables(pool).sort_by(LENGTH)
        starts = offsets_of(np.array(list(map(len, pool))))
        yield from (rows[starts[i] : starts[i + 1]] for i in rng.permutation(len(pool)))


def ahead(items: Iterator[T], count: int = 4) -> Iterator[T]:
    """Yield the items in order, while another thread computes the next few. None ends them."""
    with ThreadPoolExecutor(1) as thread:
        coming = deque(thread.submit(next, items, None) for _ in range(count))
        while (item := coming.popleft().result()) is not None:
            coming.append(thread.submit(next, items, None))
            yield item


def block_rows(rows: int, size: int) -> int:
    """Return how many rows to shuffle at once: a power of two, so small changes leave it alone."""
    return 2 ** min(max(BLOCK_BYTES * rows // max(size, 1), 1).bit_length() - 1, 16)


@dataclass(frozen=True)
class Shard:
    """One worker's share of the rows."""

    blocks: Callable[[], Iterable[pa.Table]]
    """Starts a pass over this worker's rows, the same each time."""
    rows: int
    total: int
    """The number of rows over all workers."""

    @staticmethod
    def of(blocks: Blocks) -> "Shard":
        """Return all the rows as the shard of a single worker."""
        blocks = blocks.cache()
        rows = sum(map(len, blocks.tables()))
        size = sum(block.nbytes for block in blocks.tables())
        return Shard(partial(blocks.tables, block_rows(rows, size)), rows, rows)

    def steps(self, batch_size: int) -> int:
        return -(-self.total // batch_size)

    def batches(self, batch_size: int, rng: np.random.Generator) -> Iterator[pa.Table]:
        """Yield every row once, shuffled within its block, in exactly `steps(batch_size)` batches.

        Workers whose shards differ by a row thus take equally many steps and drop nothing.
        """
        return _by_length(self._cut(batch_size, rng), rng)

    def _cut(self, batch_size: int, rng: np.random.Generator) -> Iterator[pa.Table]:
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
