"""Sharing the cluster's cores and GPUs among training runs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import ray
from ray.train import ScalingConfig

from newsbase.errors import InputError
from pipelines import blocks, cluster

T = TypeVar("T")
MAX_THREADS = 8
"""Beyond this, cores do more as another worker than as more threads."""


def _machines() -> tuple[list[int], int]:
    """The cores of each node, and the GPUs in all."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    return [int(n.get("CPU", 0)) for n in nodes], int(sum(n.get("GPU", 0) for n in nodes))


@dataclass(frozen=True)
class Execution:
    """How one run is carried out."""

    workers: int | None = None
    """By default one per GPU, or else enough to use every core."""
    concurrent: int = 1
    """How many such runs share the cluster."""
    on_epoch: Callable[[dict[str, float]], None] = lambda figures: None

    @staticmethod
    def shared(workers: int | None, runs: int) -> "Execution":
        """For many runs, of one worker each unless more are asked for.

        A run holds cores only while it trains, and there are cores for all runs at once. So a run
        that is preparing data always finds one free, and nothing deadlocks.
        """
        (cores, gpus), workers = _machines(), workers or 1
        room = (
            min(gpus, sum(cores)) // workers if gpus else sum(count // workers for count in cores)
        )
        return Execution(workers, max(min(room, runs), 1))

    def scaling(self) -> ScalingConfig:
        cores, gpus = _machines()
        workers = self.workers or gpus or sum(-(-count // MAX_THREADS) for count in cores) or 1
        if workers > (gpus or 4 * sum(cores)):
            have = f"{gpus} GPUs" if gpus else f"{sum(cores)} cores"
            raise InputError(f"{workers} workers are too many for the {have} that Ray has.")
        if gpus:
            return ScalingConfig(num_workers=workers, use_gpu=True)
        sizes, wanted = [*range(MAX_THREADS, 0, -1), 0.5, 0.25], workers * self.concurrent
        each = next(size for size in sizes if sum(count // size for count in cores) >= wanted)
        return ScalingConfig(num_workers=workers, resources_per_worker={"CPU": each})

    def map(self, run: Callable[[T], Any], jobs: Sequence[T]) -> Iterator[tuple[T, Any]]:
        """Run the jobs as Ray tasks, `concurrent` at a time, and yield each as it finishes."""

        @ray.remote(num_cpus=0)  # it only directs
        def direct(run: Any, job: T) -> Any:
            with cluster.session():
                return run(job)

        waiting, shared = list(jobs), ray.put(run)
        running: dict[Any, T] = {}
        try:
            while waiting or running:
                while waiting and len(running) < self.concurrent:
                    job = waiting.pop(0)
                    running[direct.remote(shared, job)] = job
                (done,), _ = ray.wait(list(running))
                with blocks.users_errors():
                    yield running.pop(done), ray.get(done)
        finally:
            for task in running:
                ray.cancel(task, force=True)
