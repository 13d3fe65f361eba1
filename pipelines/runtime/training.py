"""A training job on Ray Train."""

import posixpath
import signal
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import pairwise
from typing import Any

import ray
import ray.train
from ray.exceptions import RayError
from ray.train.torch import TorchConfig, TorchTrainer, get_device
from ray.util.queue import Queue
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from newsbase import progress
from newsbase.errors import InputError
from newsbase.io.location import Location
from newsbase.runner import Blocks
from newsbase.training.batching import Shard, block_rows
from newsbase.training.job import Job
from newsbase.training.loop import State
from newsbase.training.worker import Shards, showing_progress, work
from pipelines.runtime.blocks import RayBlocks
from pipelines.runtime.capacity import notice_losses
from pipelines.runtime.rendezvous import FileRendezvous
from pipelines.runtime.runner import RayRunner
from pipelines.runtime.session import is_private
from pipelines.runtime.storage import filesystem_for_ray

RESTARTS = 2
PATIENCE = 30 * 60
NO_MACHINES = (
    "The training workers got no machines within half an hour. The cluster may be full, or the "
    "cloud account may have no quota for GPUs: see `ray status`."
)


def _shards(blocks: Blocks, workers: int) -> list[Shard]:
    """Compute the rows, and cut them into one fixed part per worker.

    Ray Train's own split hands blocks to whichever worker asks first, so no run could be repeated,
    and it drops the rows that do not divide evenly.
    """
    assert isinstance(blocks, RayBlocks)
    dataset = blocks.cache().dataset
    total = dataset.count()
    bounds = [total * i // workers for i in range(workers + 1)]
    parts = dataset.split_at_indices(bounds[1:-1]) if workers > 1 and total else [dataset] * workers
    rows = block_rows(total, dataset.size_bytes() or 0)
    return [
        Shard(partial(RayBlocks(part).tables, rows) if stop > start else list, stop - start, total)
        for part, (start, stop) in zip(parts, pairwise(bounds), strict=True)
    ]


def _work(config: dict[str, Any]) -> Any:
    """Run one worker and return its state, or a user's mistake: raising that causes retries."""
    task, shards = ray.get(config["job"])
    rank, group = ray.train.get_context().get_world_rank(), ray.util.get_current_placement_group()

    def report(reached: object) -> None:
        config["reports"].put((reached, group and group.id.hex()))

    try:
        state = work(task, shards[rank], get_device(), config["checkpoint"], report)
    except InputError as error:
        return error
    return state if rank == 0 else None


@contextmanager
def _following(reports: Queue, objective: str, runner: RayRunner) -> Iterator[None]:
    """Show the workers' reports, from another thread, until the block ends."""

    def follow() -> None:
        with showing_progress(objective) as show, suppress(RayError):  # an interrupt may end Ray
            for reached, group in iter(reports.get, None):
                show(reached)
                if isinstance(reached, dict):
                    runner.on_epoch(reached | {"placement_group": group})

    thread = threading.Thread(target=follow, daemon=True)
    thread.start()
    try:
        yield
    finally:
        with suppress(RayError):
            reports.put(None)
        thread.join()


def _fit(trainer: TorchTrainer) -> Any:
    """Ray Train answers Ctrl-C by ending its workers and exiting. Make that an interrupt again."""
    handler = signal.getsignal(signal.SIGINT)
    try:
        return trainer.fit().return_value  # type: ignore[attr-defined]
    except SystemExit:
        raise KeyboardInterrupt from None
    finally:
        if signal.getsignal(signal.SIGINT) is not handler:
            signal.signal(signal.SIGINT, handler)


def _attempt(job: Job[Any], runner: RayRunner, checkpoint: Location) -> State | InputError:
    """Train once, on the machines that are up.

    Ray Train's own restart would wait for ever for a lost machine. A new attempt fits the workers
    to the machines that are left, and computes the lost rows again.
    """
    scaling: Any = runner.scaling()
    workers = scaling.num_workers
    # Everything is computed before the workers take the cores: lazy data would wait for ever.
    parts = [_shards(blocks, workers) for blocks in (job.train, job.valid, job.refit) if blocks]
    shards = [Shards(*own) for own in zip(*parts, strict=True)]
    for own in shards:
        own.check(job.task.settings.batch_size, workers)
    rows = shards[0].train.total
    progress.say(f"Training on {rows:,} rows with {workers} worker(s).")
    runner.free_memory(rows)
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    reports = Queue(actor_options={"num_cpus": 0, "scheduling_strategy": here})
    config = {"job": ray.put((job.task, shards)), "checkpoint": checkpoint, "reports": reports}
    with tempfile.TemporaryDirectory() as scratch:
        trainer = TorchTrainer(
            _work,
            train_loop_config=config,
            torch_config=FileRendezvous(file=f"{scratch}/group") if is_private() else TorchConfig(),
            scaling_config=scaling,
            # Ray Train checks that every worker can reach this folder, and so the checkpoint.
            run_config=ray.train.RunConfig(
                name="ray",
                storage_path=posixpath.dirname(checkpoint.path),
                storage_filesystem=filesystem_for_ray(checkpoint),
                failure_config=ray.train.FailureConfig(controller_failure_limit=0),  # type: ignore[call-arg]
            ),
        )
        with _following(reports, job.task.objective, runner):
            return _fit(trainer)


def train(job: Job[Any], runner: RayRunner, checkpoint: Location) -> State:
    """Train, and start again from the checkpoint when a worker or a machine fails."""
    failures, waiting_since = 0, 0.0
    while True:
        try:
            outcome = _attempt(job, runner, checkpoint)
            break
        except ray.train.TrainingFailedError as error:
            if "startup timed out" in str(error):
                waiting_since = waiting_since or time.monotonic()
                if runner.concurrent == 1 and time.monotonic() - waiting_since > PATIENCE:
                    raise InputError(NO_MACHINES) from None
                progress.say("The workers are waiting for free cores or GPUs.")
            elif (failures := failures + 1) > RESTARTS:
                cause = str(error).strip().splitlines()[-1]
                raise OSError(f"Training failed {failures} times. At last: {cause}") from None
            else:
                waiting_since = 0.0
                progress.say("A worker failed, so training starts again from its last checkpoint.")
            notice_losses()
    if isinstance(outcome, InputError):
        raise outcome
    return outcome
