"""Sharing the cluster's cores and GPUs among training runs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import ray
from ray.train import ScalingConfig

from newsbase.errors import InputError
from pipelines import blocks, cluster
from pipelines.capacity import Capacity

T = TypeVar("T")
MAX_THREADS = 8
"""Beyond this, cores do more as another worker than as more threads."""


@dataclass(frozen=True)
class Execution:
    """How one run is carried out."""

    workers: int | None = None
    """By default one per GPU, or else enough to use every core."""
    concurrent: int = 1
    """How many such runs share the cluster."""
    on_epoch: Callable[[dict[str, float]], None] = lambda figures: None
    at_most: Capacity | None = field(default_factory=Capacity.at_most)
    """What an autoscaler could provide."""

    @staticmethod
    def shared(workers: int | None, runs: int) -> "Execution":
        """For many runs, of one worker each unless more are asked for.

        A run holds cores only while it trains, and there are cores for all runs at once. So a run
        that is preparing data always finds one free, and nothing deadlocks.
        """
        capacity, workers = Capacity.at_most() or Capacity.now(), workers or 1
        if capacity.gpus:
            room = min(capacity.gpus, sum(capacity.cores)) // workers
        else:
            room = sum(count // workers for count in capacity.cores)
        return Execution(workers, max(min(room, runs), 1))

    def scaling(self) -> ScalingConfig:
        """By default it uses the machines that are up. More `workers` can start more of them."""
        now = Capacity.now()
        capacity = self.at_most or now
        cores, gpus = capacity.cores, capacity.gpus
        usual = now.gpus if gpus else sum(-(-count // MAX_THREADS) for count in now.cores)
        workers = self.workers or usual or 1
        if workers > (gpus or 4 * sum(cores)):
            have = f"{gpus} GPUs" if gpus else f"{sum(cores)} cores"
            raise InputError(f"{workers} workers are too many for the {have} that Ray can have.")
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
