"""The runner for small inputs: a plain loop in this process, with everything in memory."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pyarrow as pa

from newsbase.io.location import Location
from newsbase.runner.base import Blocks, Expand, Runner, Shared
from newsbase.text.transforms import Transform, directly

if TYPE_CHECKING:
    from newsbase.training.job import Job
    from newsbase.training.loop import State

T = TypeVar("T")


class LocalBlocks(Blocks):
    def __init__(self, produce: Callable[[], Iterable[pa.Table]]) -> None:
        self._produce = produce

    @staticmethod
    def of(tables: Iterable[pa.Table]) -> "LocalBlocks":
        held = list(tables)
        return LocalBlocks(lambda: held)

    def _joined(self) -> "LocalBlocks":
        """Return all rows as one block, or no block if there are none."""

        def produce() -> Iterator[pa.Table]:
            if tables := list(self.tables()):
                yield pa.concat_tables(tables)

        return LocalBlocks(produce)

    def flat_map(self, function: Expand) -> "LocalBlocks":
        return LocalBlocks(lambda: chain.from_iterable(map(function, self.tables())))

    def map_groups(self, column: str, function: Expand, partitions: int) -> "LocalBlocks":
        def groups(ordered: pa.Table) -> Iterator[pa.Table]:
            starts = np.unique(ordered[column].to_numpy(), return_index=True)[1]
            return (ordered[start:stop] for start, stop in pairwise([*starts, len(ordered)]))

        return self.sort(column).flat_map(groups).flat_map(function)

    def sort(self, column: str) -> "LocalBlocks":
        return self._joined().flat_map(lambda whole: [whole.sort_by(column)])

    def union(self, *others: "LocalBlocks") -> "LocalBlocks":
        return LocalBlocks(lambda: chain(*(each.tables() for each in (self, *others))))

    def cache(self) -> "LocalBlocks":
        return LocalBlocks.of(self.tables())

    def merge(self) -> "LocalBlocks":
        return self._joined().cache()

    def tables(self, rows: int | None = None) -> Iterator[pa.Table]:
        if rows is None:
            return filter(len, self._produce())
        joined = self._joined().tables()
        return (whole.slice(at, rows) for whole in joined for at in range(0, len(whole), rows))


class LocalRunner(Runner):
    @property
    def cores(self) -> int:
        return 1

    def read(self, items: Iterable[T], read: Callable[[T], Iterable[pa.Table]]) -> LocalBlocks:
        held = list(items)
        return LocalBlocks(lambda: chain.from_iterable(map(read, held)))

    def share(self, value: T, reused: bool = True) -> Shared[T]:
        return lambda: value

    def _transformed(self, transform: Transform, parts: list[pa.Array]) -> Iterator[pa.Array]:
        return map(partial(directly, transform), parts)

    def train(self, job: "Job[Any]", checkpoint: Location | None) -> "State":
        from newsbase.training.worker import train_here  # only training needs torch

        return train_here(job, checkpoint)
