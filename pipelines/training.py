"""The training loop on Ray Train, for either model family."""

import json
import posixpath
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import ray
import ray.train
import torch
from ray.data import Dataset
from ray.train.torch import TorchConfig, TorchTrainer, get_device
from ray.train.v2.api.config import FailureConfig
from ray.util.queue import Empty, Queue
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from newsbase.batching import Shard, block_rows
from newsbase.errors import InputError
from newsbase.folder import digest
from newsbase.location import Location
from newsbase.training import Loop, State, Task
from pipelines import blocks, capacity, cluster, progress
from pipelines.execution import Execution
from pipelines.rendezvous import FileRendezvous

RESTARTS = 2
MANY_ROWS = 5_000
"""Preparing fewer leaves too little in the task workers to be worth starting them again."""


@dataclass(frozen=True)
class Rows:
    """A dataset in the object store, cut into one fixed part per worker.

    Ray Train's own split hands blocks to whichever worker asks first, so no run could be
    repeated, and it drops the rows that do not divide evenly.
    """

    parts: list[Dataset]
    sizes: list[int]
    block: int

    @staticmethod
    def of(dataset: Dataset, workers: int) -> "Rows":
        dataset = blocks.materialize(dataset)
        total = dataset.count()
        bounds = [total * i // workers for i in range(workers + 1)]
        parts = dataset.split_at_indices(bounds[1:-1]) if workers > 1 and total else [dataset]
        sizes = [stop - start for start, stop in pairwise(bounds)]
        return Rows(list(parts), sizes, block_rows(total, dataset.size_bytes() or 0))

    def shard(self, rank: int) -> Shard:
        def read() -> Iterable[pa.Table]:
            return blocks.tables(self.parts[rank], self.block) if self.sizes[rank] else ()

        return Shard(read, self.sizes[rank], sum(self.sizes))


@dataclass(frozen=True)
class _Job:
    task: Task
    train: Rows
    valid: Rows
    refit: Rows | None


def _work(config: dict[str, Any]) -> Any:
    """Returns the state, or a user's mistake: raising that would cause retries."""
    job: _Job = ray.get(config["job"])
    rank, news = ray.train.get_context().get_world_rank(), config["news"]
    last_news, mark = 0.0, (0.0, 0)

    def on_step(epoch: int, step: int, steps: int) -> None:
        """Moves the bar. Logs have none, so a long epoch also says where it is."""
        nonlocal last_news, mark
        now = time.monotonic()
        if step == 1:
            mark = now, step
        if rank == 0 and now - last_news > 1:
            last_news = now
            news.put((step, steps, f"Epoch {epoch}"))
            if now - mark[0] > 60:
                rate = (step - mark[1]) * job.task.settings.batch_size / (now - mark[0])
                news.put(f"Epoch {epoch}: step {step:,} of {steps:,}, {rate:,.0f} samples/s")
                mark = now, step

    def on_epoch(state: State) -> None:
        with tempfile.TemporaryDirectory() as folder:
            checkpoint = None
            if rank == 0:
                torch.save(vars(state), Path(folder, "state.pt"))
                checkpoint = ray.train.Checkpoint.from_directory(folder)
            ray.train.report(state.epochs[-1], checkpoint)
        if rank == 0:
            news.put(state.epochs[-1])

    state = None
    if checkpoint := ray.train.get_checkpoint():
        with checkpoint.as_directory() as folder:
            state = State(**torch.load(Path(folder, "state.pt"), "cpu", weights_only=True))
        if rank == 0:
            news.put(f"Resuming after epoch {len(state.epochs)}.")
    loop = Loop(job.task, get_device(), on_step, on_epoch)
    refit = job.refit.shard(rank) if job.refit else None
    try:
        state = loop.run(job.train.shard(rank), job.valid.shard(rank), refit, state)
    except InputError as error:
        return error
    return replace(state, weights={}, optimizers=[]) if rank == 0 else None


@contextmanager
def _in_background(fit: Callable[[], None]) -> Iterator[None]:
    """Ray crashes if it is shut down under a waiting thread, so Ctrl-C ends the wait first."""
    thread = threading.Thread(target=fit, daemon=True)
    thread.start()
    try:
        yield
    except KeyboardInterrupt:
        cluster.kill_actors("TrainController")
        thread.join(10)
        raise


def _follow(trainer: Any, news: Queue, objective: str, execution: Execution) -> State | InputError:
    """Show the workers' news until they finish.

    The trainer runs in a thread: in the main one it would take over Ctrl-C.
    """
    result: Future[Any] = Future()

    def fit() -> None:
        try:
            result.set_result(trainer.fit().return_value)
        except BaseException as error:
            result.set_exception(error)

    with _in_background(fit), progress.bar("Starting workers") as show:
        while not (result.done() and news.empty()):
            with suppress(Empty):
                match news.get(timeout=0.5):
                    case str(message):
                        progress.say(message)
                    case dict(epoch):
                        progress.say(
                            f"Epoch {epoch['epoch']}: loss {epoch['loss']:.4f}, validation "
                            f"{objective} {epoch[objective]:.4f}, "
                            f"{epoch['rows'] / epoch['seconds']:,.0f} samples/s"
                        )
                        execution.on_epoch(epoch)
                    case step:
                        show(*step)
    return result.result()


@contextmanager
def run_folder(out: Location, *identity: object) -> Iterator[Location]:
    """Where a run keeps its checkpoints: beside its output, under a hash of settings and data.

    It outlives an interruption, so that the same command resumes and no other does.
    """
    runs = out.beside(".checkpoints")
    folder = runs / digest(json.dumps(identity, sort_keys=True))
    finished = False
    try:
        yield folder
        finished = True
    except InputError:
        finished = True
        raise
    finally:
        if finished:
            folder.remove_folder()
            if runs.is_folder() and not runs.files(recursive=True):
                runs.remove_folder()


def free_memory(execution: Execution, rows: int) -> None:
    """Between two steps of a run that has the machine to itself."""
    if cluster.is_embedded() and execution.concurrent == 1 and rows >= MANY_ROWS:
        blocks.retire_workers()


def _attempt(
    task: Task, data: Sequence[Dataset | None], execution: Execution, folder: Location
) -> tuple[State | InputError, int]:
    """Returns the outcome and the number of workers.

    Ray Train's own restart would wait for ever for a lost machine. A new attempt fits the workers
    to the machines that are left, and computes the lost rows again.
    """
    scale = execution.scaling()
    workers, batch_size = scale.num_workers, task.settings.batch_size
    assert isinstance(workers, int)
    # Everything is computed before the workers take the cores: lazy data would wait for ever.
    rows, valid, refit = (None if each is None else Rows.of(each, workers) for each in data)
    assert rows and valid
    for part in filter(None, (rows, refit)):
        if min(part.sizes) < max(part.shard(0).steps(batch_size), 1):
            raise InputError(
                f"{sum(part.sizes):,} training rows in batches of {batch_size} are too few for "
                f"{workers} workers."
            )
    progress.say(f"Training on {sum(rows.sizes):,} rows with {workers} worker(s).")
    free_memory(execution, sum(rows.sizes))
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    news = Queue(actor_options={"num_cpus": 0, "scheduling_strategy": here})
    no_retries: Any = FailureConfig(controller_failure_limit=0)
    with tempfile.TemporaryDirectory() as scratch:
        trainer = TorchTrainer(
            _work,
            train_loop_config={"job": ray.put(_Job(task, rows, valid, refit)), "news": news},
            torch_config=FileRendezvous(folder=scratch) if cluster.is_embedded() else TorchConfig(),
            scaling_config=scale,
            run_config=ray.train.RunConfig(
                name=folder.name,
                storage_path=posixpath.dirname(folder.path),
                storage_filesystem=folder.filesystem,
                checkpoint_config=ray.train.CheckpointConfig(num_to_keep=1),
                failure_config=no_retries,
            ),
        )
        return _follow(trainer, news, task.objective, execution), workers


def train(
    task: Task,
    rows: Dataset,
    valid: Dataset,
    execution: Execution,
    folder: Location,
    refit: Dataset | None = None,
) -> dict[str, Any]:
    """Leave the best weights in the task's model, and return what is to be said of the run."""
    if not any(True for _ in task.model.parameters()):
        shared = blocks.Shared(task)
        sums = list(blocks.gather(valid, lambda rows: shared.get().measure(rows)))
        validation = task.figures(np.sum(sums, 0))
        return _outcome(State(best={"epoch": 0, **validation}))
    failures = 0
    while True:
        try:
            state, workers = _attempt(task, (rows, valid, refit), execution, folder)
            break
        except ray.train.TrainingFailedError as error:
            if "startup timed out" in str(error):
                progress.say("The workers are waiting for free cores or GPUs.")
            elif (failures := failures + 1) > RESTARTS:
                cause = str(error).strip().splitlines()[-1]
                raise OSError(f"Training failed {failures} times. At last: {cause}") from None
            else:
                progress.say("A worker failed, so training starts again from its last checkpoint.")
            capacity.notice_losses()
    if isinstance(state, InputError):
        raise state
    if state.diverged:
        progress.say(
            f"The loss became NaN or infinite, so training stopped. Epoch {state.best['epoch']} "
            "is kept. Lower learning_rate."
        )
    task.model.load_state_dict(state.best_weights, strict=False)
    return _outcome(state) | {"workers": workers}


def _outcome(state: State) -> dict[str, Any]:
    validation = dict(state.best)
    return {
        "best_epoch": validation.pop("epoch"),
        "validation": validation,
        "samples_per_second": state.samples_per_second,
        "epochs": state.epochs,
        "diverged": state.diverged,
    }
