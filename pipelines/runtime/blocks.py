"""Blocks on Ray Data."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import pyarrow as pa
from ray.data import Dataset
from ray.exceptions import RayTaskError

from newsbase.errors import InputError
from newsbase.runner.base import MAX_ROWS, Blocks, Expand
from pipelines.runtime.capacity import total_cores
from pipelines.runtime.ray_private import outside_placement_group, without_empty_blocks


@contextmanager
def users_errors() -> Iterator[None]:
    """Raise a task's InputError as itself, without Ray's wrapping."""
    try:
        yield
    except RayTaskError as error:
        cause: BaseException | None = error
        while cause is not None and type(cause) is not InputError:
            cause = getattr(cause, "cause", None) or cause.__cause__
        if cause is None:
            raise
        raise cause from None


@dataclass(frozen=True)
class RayBlocks(Blocks):
    dataset: Dataset
    is_cached: bool = False
    """Whether the blocks are in the object store, which spills to disk when it is full."""
    may_be_empty: bool = True
    """Whether some block may have no rows. Ray gives it no schema, and `groupby` then fails."""

    def flat_map(self, function: Expand) -> "RayBlocks":
        def expand(block: pa.Table) -> Iterator[pa.Table]:
            yield from function(block) if len(block) else ()

        return RayBlocks(self.dataset.map_batches(expand, batch_format="pyarrow", batch_size=None))

    def amend(self, function: Callable[[pa.Table], pa.Table]) -> "RayBlocks":
        return replace(self.map(function), may_be_empty=self.may_be_empty)

    def map_groups(self, column: str, function: Expand, partitions: int) -> "RayBlocks":
        def expand(group: pa.Table) -> Iterator[pa.Table]:
            yield from function(group)

        blocks = self.cache() if self.may_be_empty else self
        if blocks.may_be_empty:  # there are no rows at all
            return blocks
        groups = blocks.dataset.groupby(column, num_partitions=partitions)
        return RayBlocks(groups.map_groups(expand, batch_format="pyarrow"))

    def sort(self, column: str) -> "RayBlocks":
        return RayBlocks(self.dataset.sort(column))

    def union(self, *others: "RayBlocks") -> "RayBlocks":
        return RayBlocks(self.dataset.union(*(each.dataset for each in others))) if others else self

    def cache(self) -> "RayBlocks":
        if self.is_cached:
            return self
        with users_errors(), outside_placement_group():
            dataset = without_empty_blocks(self.dataset.materialize())
        return RayBlocks(dataset, is_cached=True, may_be_empty=not dataset.count())

    def merge(self) -> "RayBlocks":
        cached, cores = self.cache(), total_cores()
        if cached.dataset.num_blocks() <= 4 * cores:
            return cached
        blocks = max(2 * cores, 2 * cached.dataset.count() // MAX_ROWS)
        return RayBlocks(cached.dataset.repartition(blocks)).cache()

    def tables(self, rows: int | None = None) -> Iterator[pa.Table]:
        with users_errors():
            batches = self.dataset.iter_batches(batch_format="pyarrow", batch_size=rows)
            yield from filter(len, batches)
