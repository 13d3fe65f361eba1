"""The one training loop. It runs alone, or on every member of a torch process group."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from newsbase.devices import CPU, has_bf16
from newsbase.errors import InputError
from newsbase.settings import TrainSettings
from newsbase.tensors import to_device
from newsbase.training import gradients
from newsbase.training.batching import Shard, ahead
from newsbase.training.optimizer import optimizers_for

STEPS_PER_CHECK = 256
"""Steps between checks for a NaN loss. Each check makes the GPU synchronise."""


class Task(Protocol):
    """What the loop needs from a model family."""

    @property
    def model(self) -> nn.Module:
        """Called with a batch, it returns the loss."""

    @property
    def settings(self) -> TrainSettings: ...

    @property
    def objective(self) -> str:
        """The name of the validation metric to maximise."""

    def batch(self, rows: pa.Table, rng: np.random.Generator) -> Any:
        """Turn training rows into what the model is called with."""

    def measure(self, rows: pa.Table) -> Any:
        """Return what validation rows show, in a form that adds up across blocks and workers."""

    def metrics(self, sums: Any) -> dict[str, float]:
        """Turn the total of `measure` into named metrics. A model may adapt itself to them."""


@dataclass
class State:
    """All that a run has achieved: its result, and the checkpoint from which it resumes."""

    epochs: list[dict[str, float]] = field(default_factory=list)
    """Each epoch's number, loss, seconds, rows and validation metrics."""
    best: dict[str, float] = field(default_factory=dict)
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    weights: dict[str, Tensor] = field(default_factory=dict)
    optimizers: list[dict[str, Any]] = field(default_factory=list)
    diverged: bool = False
    workers: int | None = None
    unfinished: dict[str, float] = field(default_factory=dict)
    """Within an epoch: its `steps` so far, their mean `loss`, and their `seconds`."""

    @property
    def samples_per_second(self) -> float | None:
        """The training speed over all epochs, data loading included."""
        seconds = sum(epoch["seconds"] for epoch in self.epochs)
        return sum(epoch["rows"] for epoch in self.epochs) / seconds if seconds else None


def uses_bf16(settings: TrainSettings, device: torch.device) -> bool:
    if settings.precision != "auto":
        return settings.precision == "bf16"
    return has_bf16(device) and (device.type != "cpu" or settings.gains_from_cpu_bf16)


def weights_of(model: nn.Module) -> dict[str, Tensor]:
    """Return a copy of the parameters. Buffers can be large, and training leaves them alone."""
    return {name: value.detach().to(CPU, copy=True) for name, value in model.named_parameters()}


def add_across_workers(sums: Any) -> Any:
    if not dist.is_initialized():
        return sums
    parts: list[Any] = [None] * dist.get_world_size()
    dist.all_gather_object(parts, sums)
    return sum(parts)


def _generator_of(device: torch.device) -> torch.Generator:
    if device.type != "cuda":
        return torch.default_generator
    return torch.cuda.default_generators[device.index or torch.cuda.current_device()]


class Loop:
    def __init__(
        self,
        task: Task,
        device: torch.device = CPU,
        on_step: Callable[[int, int, int], None] = lambda epoch, step, steps: None,
        on_epoch: Callable[[State], None] = lambda state: None,
        on_pause: Callable[[State], None] | None = None,
    ) -> None:
        self.task = task
        self.device = device
        self.on_step = on_step
        self.on_epoch = on_epoch
        self.on_pause = on_pause
        """Called with the state every `checkpoint_minutes` within an epoch."""
        self.settings = task.settings
        self.model = self.parallel = task.model.to(device)
        self.rank = dist.get_rank() if dist.is_initialized() else 0
        self.has_peers = dist.is_initialized() and dist.get_world_size() > 1
        if self.has_peers and device.type != "cpu":
            self.parallel = DistributedDataParallel(
                self.model, broadcast_buffers=False, gradient_as_bucket_view=True
            )
        self.optimizers = optimizers_for(self.model, self.settings.weight_decay)

    def run(
        self, train: Shard, valid: Shard, refit: Shard | None = None, state: State | None = None
    ) -> State:
        """Train until validation stops improving, and leave the best weights in the model.

        With `refit`, those weights then take one pass over its rows. With `state`, carry on.
        """
        if state is None:
            state = State()
        else:
            self.model.load_state_dict(state.weights, strict=False)
            for optimizer, saved in zip(self.optimizers, state.optimizers, strict=True):
                optimizer.load_state_dict(saved)

        state.workers = dist.get_world_size() if dist.is_initialized() else 1
        objective = self.task.objective
        for epoch in range(len(state.epochs) + 1, self.settings.epochs + 1):
            if epoch - state.best.get("epoch", 0) > self.settings.patience:
                break
            metrics = self.epoch(train, epoch, state)
            if not math.isfinite(metrics["loss"]):
                state.diverged = True
                break
            validation = self.validate(valid)
            state.epochs.append(metrics | validation)
            self._record(state, unfinished={})
            if not state.best or validation[objective] > state.best[objective]:
                state.best, state.best_weights = {"epoch": epoch, **validation}, state.weights
            self.on_epoch(state)

        if state.diverged and not state.best:
            raise InputError("The loss became NaN or infinite. Lower learning_rate.")
        self.model.load_state_dict(state.best_weights, strict=False)
        if refit is not None and not state.diverged:
            loss = self.epoch(refit, len(state.epochs) + 1, is_refit=True)["loss"]
            state.diverged = not math.isfinite(loss)
            if not state.diverged:
                state.best_weights = weights_of(self.model)
            self.model.load_state_dict(state.best_weights, strict=False)
        self.model.eval()
        return state

    def _record(self, state: State, unfinished: dict[str, float]) -> None:
        state.weights, state.unfinished = weights_of(self.model), unfinished
        state.optimizers = [optimizer.state_dict() for optimizer in self.optimizers]

    def _steps(self, shard: Shard, rng: np.random.Generator) -> Iterator[list[tuple[Any, int]]]:
        """Yield each step's batches with their numbers of rows. For a GPU they are built ahead."""

        def batches(rows: pa.Table) -> list[tuple[Any, int]]:
            size = -(-len(rows) // self.settings.accumulation)
            parts = (rows.slice(start, size) for start in range(0, len(rows), size))
            return [(self.task.batch(part, rng), len(part)) for part in parts]

        steps = map(batches, shard.batches(self.settings.batch_size, rng))
        return steps if self.device.type == "cpu" else ahead(steps)

    def _backward(self, batches: list[tuple[Any, int]], bf16: bool) -> Tensor:
        """Leave the gradient of the batches' mean loss in the model, and return the losses' sum."""
        self.model.zero_grad()
        rows, sums = sum(count for _, count in batches), []
        for number, (batch, count) in enumerate(batches, 1):
            is_held_back = self.parallel is not self.model and number < len(batches)
            with self.parallel.no_sync() if is_held_back else nullcontext():  # type: ignore[operator]
                with torch.autocast(self.device.type, torch.bfloat16, enabled=bf16):
                    loss = self.parallel(to_device(batch, self.device))
                (loss if count == rows else loss * count / rows).backward()
            sums.append(loss.detach() * count)
        return sum(sums[1:], sums[0])

    def _update(self, rate: float) -> None:
        if self.settings.clip:
            gradients.clip(self.model.parameters(), self.settings.clip)
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = rate * group.get("share", 1)
            optimizer.step()

    def epoch(
        self, shard: Shard, epoch: int, state: State | None = None, is_refit: bool = False
    ) -> dict[str, float]:
        """Take one pass, or the rest of the one that `state` has left unfinished."""
        settings, before = self.settings, state.unfinished if state else {}
        # Seeded by epoch and step, so that a resumed run repeats an unbroken one.
        rng = np.random.default_rng([settings.seed, epoch, self.rank])
        seed, bf16 = int(rng.integers(2**62)), uses_bf16(settings, self.device)
        generator = _generator_of(self.device)
        steps, rows, exchanged = shard.steps(settings.batch_size), 0, 0
        total = torch.zeros((), device=self.device)  # stays on the device: no sync per step
        self.model.train()
        paused = time.perf_counter()
        started = paused - before.get("seconds", 0)
        for step, batches in enumerate(self._steps(shard, rng), 1):
            rows += sum(count for _, count in batches)
            if step <= before.get("steps", 0):
                total.fill_(before["loss"] * rows)
                continue
            generator.manual_seed(seed + step)
            total += self._backward(batches, bf16)
            if self.has_peers and self.device.type == "cpu":
                exchanged += gradients.average(self.model.parameters())
            self._update(settings.rate(epoch, (step - 0.5) / steps, is_refit))
            self.on_step(epoch, step, steps)
            if step % STEPS_PER_CHECK == 0 and not math.isfinite(add_across_workers(total.item())):
                break
            is_due = time.perf_counter() - paused > 60 * settings.checkpoint_minutes
            if is_due and state and self.on_pause and math.isfinite(loss := total.item() / rows):
                seconds = time.perf_counter() - started
                self._record(state, {"steps": step, "loss": loss, "seconds": seconds})
                self.on_pause(state)
                paused = time.perf_counter()
        finite = all(bool(weight.isfinite().all()) for weight in self.model.parameters())
        mean = add_across_workers(total.item() if finite else math.nan) / shard.total
        seconds = time.perf_counter() - started
        metrics = {"epoch": epoch, "loss": mean, "seconds": seconds, "rows": shard.total}
        return metrics | ({"bytes_per_step": exchanged // steps} if exchanged else {})

    def validate(self, shard: Shard) -> dict[str, float]:
        self.model.eval()
        with torch.no_grad():
            sums = sum(self.task.measure(block) for block in shard.blocks())
        return self.task.metrics(add_across_workers(sums))
