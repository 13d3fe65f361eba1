"""The runner on Ray: blocks on Ray Data, and training on Ray Train."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, TypeVar

import psutil
import pyarrow as pa
import ray
from ray.train import ScalingConfig

from newsbase.io.location import Location
from newsbase.ragged import flat
from newsbase.runner import Blocks, Runner, Shared
from newsbase.runner.base import TEXTS_PER_BLOCK
from newsbase.text.transforms import Transform, directly
from pipelines.runtime.blocks import RayBlocks
from pipelines.runtime.capacity import Capacity, node_without_cuda, total_cores
from pipelines.runtime.session import is_private

if TYPE_CHECKING:
    from newsbase.training.job import Job
    from newsbase.training.loop import State

T = TypeVar("T")
MANY_ROWS = 5_000
"""With fewer rows, the task workers keep too little memory to be worth starting them again."""


def _fetch(reference: ray.ObjectRef) -> Any:
    return ray.get(reference)


@lru_cache(maxsize=1)
def _fetch_once(reference: ray.ObjectRef) -> Any:
    return ray.get(reference)


class _Mapper:
    def __init__(self, function: Callable[[pa.Table], pa.Table]) -> None:
        self.function = function

    def __call__(self, block: pa.Table) -> pa.Table:
        return self.function(block)


@dataclass(frozen=True)
class RayRunner(Runner):
    """The runner for large inputs and clusters. It works only inside a `session`."""

    workers: int | None = None
    """The number of training workers: by default one per GPU, or enough to use every core."""
    concurrent: int = 1
    """How many training runs share the cluster."""
    on_epoch: Callable[[dict[str, Any]], None] = lambda metrics: None
    """Called with each epoch's metrics, and the workers' `placement_group`."""
    at_most: Capacity | None = field(default_factory=Capacity.at_most)
    """What an autoscaler could provide."""
    without_cuda: str | None = field(default_factory=node_without_cuda)
    """The id of a machine whose GPU torch cannot use."""

    @property
    def now(self) -> Capacity:
        return Capacity.now(self.without_cuda)

    @property
    def cores(self) -> int:
        return total_cores()

    def scaling(self) -> ScalingConfig:
        return (self.at_most or self.now).scaling(self.workers, self.concurrent, self.now)

    def for_many(self, runs: int, runs_per_gpu: int) -> "RayRunner":
        """Return the runner for each of many runs, which by default have one worker each.

        A run holds cores only while it trains, and there are cores for all runs at once. So a run
        that is preparing data always finds one free, and nothing deadlocks.
        """
        workers = self.workers or 1
        room = (self.at_most or self.now).room_for(workers, runs_per_gpu)
        return replace(self, workers=workers, concurrent=max(min(room, runs), 1))

    def read(self, items: Iterable[T], read: Callable[[T], Iterable[pa.Table]]) -> RayBlocks:
        # Each item gets a task. Ray's own readers would give a whole file to one.
        references = [ray.put(item) for item in items]

        def read_items(numbers: pa.Table) -> Iterator[pa.Table]:
            for number in numbers["id"].to_pylist():
                yield from read(ray.get(references[number]))

        numbers = ray.data.range(len(references), override_num_blocks=max(len(references), 1))
        return RayBlocks(numbers).flat_map(read_items)

    def share(self, value: T, reused: bool = True) -> Shared[T]:
        return partial(_fetch_once if reused else _fetch, ray.put(value))

    def free_memory(self, rows: int) -> None:
        """End a private Ray's idle task workers, which would keep their memory during training.

        They own nothing, as a task's results belong to the driver. Ray starts others on demand.
        """
        if is_private() and self.concurrent == 1 and rows >= MANY_ROWS:
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    if process.name() == "ray::IDLE":
                        process.terminate()

    def _in_actors(
        self, blocks: RayBlocks, function: Callable[[pa.Table], pa.Table], most: int
    ) -> RayBlocks:
        """Map in an actor for each GPU, or else core. They end, and so give their memory back."""
        gpus = self.now.gpus
        with warnings.catch_warnings(action="ignore"):  # max_restarts has no successor yet
            dataset = blocks.dataset.map_batches(
                _Mapper,
                fn_constructor_args=(function,),
                compute=ray.data.ActorPoolStrategy(size=min(gpus or self.cores, most)),
                num_cpus=1,
                num_gpus=min(gpus, 1),
                # Restartable actors make Ray print a warning, and one machine is never lost.
                max_restarts=-1 if self.at_most or len(ray.nodes()) > 1 else 0,
                batch_format="pyarrow",
                batch_size=TEXTS_PER_BLOCK,  # with GPUs, Ray demands one
            )
        return RayBlocks(dataset)

    def map_on_gpus(self, blocks: Blocks, function: Callable[[pa.Table], pa.Table]) -> Blocks:
        # Beside other runs, which hold shares of the GPUs, an actor would wait for a whole one.
        if not self.now.gpus or self.concurrent > 1:
            return blocks.map(function)
        assert isinstance(blocks, RayBlocks)
        return self._in_actors(blocks.cache(), function, self.now.gpus).cache()

    def _transformed(self, transform: Transform, parts: list[pa.Array]) -> Iterator[pa.Array]:
        texts = RayBlocks(ray.data.from_arrow([pa.table({"text": part}) for part in parts]))
        shared = self.share(transform)

        def apply(block: pa.Table) -> pa.Table:
            return pa.table({"result": directly(shared(), block["text"])})

        results = self._in_actors(texts, apply, len(parts)) if transform.heavy else texts.map(apply)
        return (flat(block["result"]) for block in results.tables())

    def train(self, job: "Job[Any]", checkpoint: Location | None) -> "State":
        from pipelines.runtime.training import train  # only training needs torch

        assert checkpoint is not None, "workers restart from it"
        return train(job, self, checkpoint)
