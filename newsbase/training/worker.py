"""One training worker: the loop with checkpoints and progress, alone or among Ray Train's."""

import io
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import torch

from newsbase import progress
from newsbase.devices import best_device
from newsbase.errors import InputError
from newsbase.io.location import Location
from newsbase.training.batching import Shard
from newsbase.training.job import Job
from newsbase.training.loop import Loop, State, Task

Progress = str | tuple[int, int, int] | dict[str, float]
"""A message, the (epoch, step, steps) that has been reached, or the metrics of a finished epoch.

These are built-in types, so that the process that relays them on Ray need not import torch.
"""


class Shards(NamedTuple):
    """One worker's share of a job's rows."""

    train: Shard
    valid: Shard
    refit: Shard | None = None

    def check(self, batch_size: int, workers: int) -> None:
        """Refuse shards that cannot give every step at least one row."""
        for shard in filter(None, (self.train, self.refit)):
            if shard.rows < max(shard.steps(batch_size), 1):
                raise InputError(
                    f"{shard.total:,} training rows in batches of {batch_size} are too few for "
                    f"{workers} worker(s)."
                )


class _StepReporter:
    """Reports the step every two seconds for the progress bar, and once a minute for log files."""

    def __init__(self, report: Callable[[Progress], None], batch_size: int) -> None:
        self.report, self.batch_size = report, batch_size
        self.bar_time = 0.0
        self.line_time = 0.0
        self.line_step = 0

    def __call__(self, epoch: int, step: int, steps: int) -> None:
        now = time.monotonic()
        if now - self.bar_time > 2:
            self.bar_time = now
            self.report((epoch, step, steps))
        if step == 1 or now - self.line_time > 60:
            if step > 1:
                rate = (step - self.line_step) * self.batch_size / (now - self.line_time)
                self.report(f"Epoch {epoch}: step {step:,} of {steps:,}, {rate:,.0f} samples/s")
            self.line_time = now
            self.line_step = step


def work(
    task: Task,
    shards: Shards,
    device: torch.device,
    checkpoint: Location | None,
    report: Callable[[Progress], None],
) -> State:
    """Train from the checkpoint, if it exists. Only the first worker reports and rewrites it."""
    state = None
    if checkpoint and checkpoint.is_file():
        state = State(**torch.load(io.BytesIO(checkpoint.read()), "cpu", weights_only=True))

    def save(state: State) -> None:
        if checkpoint:
            torch.save(vars(state), data := io.BytesIO())
            checkpoint.write(data.getvalue())

    def on_epoch(state: State) -> None:
        save(state)
        report(state.epochs[-1])

    loop = Loop(task, device)
    if loop.rank == 0:
        loop.on_step = _StepReporter(report, task.settings.batch_size)
        loop.on_epoch = on_epoch
        loop.on_pause = save if checkpoint else None
        if state and state.unfinished:
            report(
                f"Resuming epoch {len(state.epochs) + 1} after step {state.unfinished['steps']:,}."
            )
        elif state:
            report(f"Resuming after epoch {len(state.epochs)}.")
    return replace(loop.run(*shards, state), weights={}, optimizers=[])


@contextmanager
def showing_progress(objective: str) -> Iterator[Callable[[Progress], None]]:
    """Yield a function that shows a worker's reports on stderr."""
    with progress.bar("Starting", is_logged=False) as move_bar:

        def show(report: Progress) -> None:
            match report:
                case (epoch, step, steps):
                    move_bar(step, steps, f"Epoch {epoch}")
                case dict(epoch):
                    progress.say(
                        f"Epoch {epoch['epoch']}: loss {epoch['loss']:.4f}, validation {objective} "
                        f"{epoch[objective]:.4f}, {epoch['rows'] / epoch['seconds']:,.0f} samples/s"
                    )
                case str(message):
                    progress.say(message)

        yield show


def train_here(job: Job[Any], checkpoint: Location | None) -> State:
    """Train as the only worker, in this process, on a GPU if there is one."""
    shards = Shards(*(Shard.of(blocks) for blocks in (job.train, job.valid, job.refit) if blocks))
    shards.check(job.task.settings.batch_size, workers=1)
    progress.say(f"Training on {shards.train.total:,} rows in this process.")
    with showing_progress(job.task.objective) as show:
        return work(job.task, shards, best_device(), checkpoint, show)
