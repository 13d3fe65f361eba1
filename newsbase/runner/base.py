"""What a stage may ask of a runner: to read, map, group, sort and gather blocks, and to train."""

import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from newsbase import progress
from newsbase.io.lines import CHUNK_BYTES
from newsbase.io.location import Location
from newsbase.io.tables import Rows, Table, pieces, size_of
from newsbase.text.transforms import Transform, cached

if TYPE_CHECKING:
    from newsbase.training.job import Job
    from newsbase.training.loop import State

T = TypeVar("T")
Shared = Callable[[], T]
"""Returns a value that was passed to `Runner.share`, in whichever process it is called."""
Expand = Callable[[pa.Table], Iterable[pa.Table]]

MAX_ROWS = 32_768
MIN_PIECE_BYTES = 1 << 18
TEXTS_PER_BLOCK = 2048


def boxed(value: object) -> pa.Table:
    """Wrap a small result as a block, for `Blocks.unboxed` to return."""
    return pa.table({"value": pa.array([pickle.dumps(value)], pa.large_binary())})


class Blocks(ABC):
    """An ordered sequence of Arrow tables, computed again for each pass unless it is cached.

    A function that is passed to a method may run in another process. It is never given an empty
    block, and may return one.
    """

    @abstractmethod
    def flat_map(self, function: Expand) -> Self:
        """Replace each block with the blocks that the function yields for it."""

    @abstractmethod
    def map_groups(self, column: str, function: Expand, partitions: int) -> Self:
        """Call the function once per value of the column, with all its rows in any order.

        `partitions` is the number of tasks among which the groups may be divided.
        """

    @abstractmethod
    def sort(self, column: str) -> Self:
        """Order all rows by the column."""

    @abstractmethod
    def union(self, *others: Self) -> Self:
        """Append the blocks of the others."""

    @abstractmethod
    def cache(self) -> Self:
        """Compute the blocks now, and keep them for later passes."""

    @abstractmethod
    def merge(self) -> Self:
        """Cache the rows, joining blocks that are too small to be worth a task each."""

    @abstractmethod
    def tables(self, rows: int | None = None) -> Iterator[pa.Table]:
        """Stream the blocks to this process, cut to `rows` rows each if that is given."""

    def map(self, function: Callable[[pa.Table], pa.Table]) -> Self:
        """Apply the function to blocks of 1 to MAX_ROWS rows."""

        def apply(block: pa.Table) -> Iterator[pa.Table]:
            for start in range(0, len(block), MAX_ROWS):
                yield function(block.slice(start, MAX_ROWS))

        return self.flat_map(apply)

    def amend(self, function: Callable[[pa.Table], pa.Table]) -> Self:
        """Map a function that drops no row. On Ray, that promise can spare `map_groups` a copy."""
        return self.map(function)

    def map_parts(
        self, part_of: Callable[[pa.Table, int], np.ndarray], function: Expand, parts: int
    ) -> Self:
        """Divide the rows into parts, and call the function once with all rows of each.

        `part_of` is given a block and the number of parts, and returns each row's part.
        """
        numbered = self.amend(lambda block: block.append_column("group", [part_of(block, parts)]))
        return numbered.map_groups("group", function, parts)

    def filter(self, keep: Callable[[pa.Table], np.ndarray | pa.ChunkedArray]) -> Self:
        """Keep the rows that the function marks in each block."""
        return self.map(lambda block: block.filter(keep(block)))

    def gather(self, function: Callable[[pa.Table], T]) -> Iterator[T]:
        """Stream one small result per block to this process."""
        return self.map(lambda block: boxed(function(block))).unboxed()

    def unboxed(self) -> Iterator[Any]:
        """Stream the values of blocks that `boxed` made."""
        for block in self.tables():
            yield from map(pickle.loads, block["value"].to_pylist())


class Runner(ABC):
    """Where a stage's work is done."""

    workers: int | None = None
    """The number of training workers that the user asked for."""

    @property
    @abstractmethod
    def cores(self) -> int:
        """The number of blocks that can be worked on at once."""

    @abstractmethod
    def read(self, items: Iterable[T], read: Callable[[T], Iterable[pa.Table]]) -> Blocks:
        """Return the blocks that `read` yields for each item in turn."""

    @abstractmethod
    def share(self, value: T, reused: bool = True) -> Shared[T]:
        """Make a large value available to functions on blocks, without sending it with each.

        A worker keeps the last `reused` value that it unpacked.
        """

    @abstractmethod
    def train(self, job: "Job[Any]", checkpoint: Location | None) -> "State":
        """Run the training loop. It resumes from the checkpoint, and rewrites it every epoch."""

    def free_memory(self, rows: int) -> None:  # noqa: B027
        """Release what working on this many rows has left behind, before a step that needs room."""

    def map_on_gpus(self, blocks: Blocks, function: Callable[[pa.Table], pa.Table]) -> Blocks:
        """Map a function that runs a network on `best_device`, in processes that hold any GPUs."""
        return blocks.map(function)

    def parse(self, tables: Sequence[Table], parser: Callable[[Rows, Table], pa.Table]) -> Blocks:
        """Parse the tables in pieces, so that even one file keeps every core busy."""
        shared = self.share(parser)
        size = min(max(size_of(tables) // (2 * self.cores), MIN_PIECE_BYTES), CHUNK_BYTES)
        return self.read(pieces(tables, size), lambda piece: piece.parse(shared()))

    def apply(self, transform: Transform, texts: pa.Array) -> pa.Array:
        """Return the transform's result for each text, from the cache on disk where it has one."""
        return cached(transform, texts, self._compute)

    def _compute(self, transform: Transform, texts: pa.Array) -> pa.ChunkedArray:
        # Texts of like length fill a network's batches, and repeat their shapes.
        order = pc.sort_indices(pc.binary_length(texts))
        texts, starts = texts.take(order), range(0, len(texts), TEXTS_PER_BLOCK)
        results: list[pa.Array] = []
        with progress.bar("Reading titles") as show:
            parts = [texts[start : start + TEXTS_PER_BLOCK] for start in starts]
            for result in self._transformed(transform, parts):
                results.append(result)
                show(sum(map(len, results)), len(texts))
        return pa.chunked_array(results).take(pc.sort_indices(order))

    @abstractmethod
    def _transformed(self, transform: Transform, parts: list[pa.Array]) -> Iterator[pa.Array]:
        """Yield the transform's results for the parts, in order."""
