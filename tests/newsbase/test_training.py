import copy

import numpy as np
import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from newsbase.errors import InputError
from newsbase.runner import LocalBlocks
from newsbase.settings import TrainSettings
from newsbase.training import gradients
from newsbase.training.batching import Shard, ahead
from newsbase.training.loop import STEPS_PER_CHECK, Loop

ROWS = Shard.of(LocalBlocks.of([pa.table({"x": np.linspace(0, 2, 40, dtype="f")})]))


class Mean(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.value = torch.nn.Parameter(torch.zeros(()))
        self.poison = 0.0

    def forward(self, x):
        return (x + torch.randn(()) / 10 - self.value).square().mean() + self.poison


class Task:
    """Validation is best at 0.5, which the value passes on its way to 1."""

    objective = "fit"

    def __init__(self, **settings):
        self.model = Mean()
        self.settings = TrainSettings(batch_size=10, learning_rate=0.05, **settings)

    def batch(self, rows, rng):
        return torch.tensor(rows["x"].to_pylist())

    def measure(self, rows):
        return np.array([-abs(self.model.value.item() - 0.5)])

    def metrics(self, sums):
        return {"fit": sums[0]}


def test_it_stops_early_and_keeps_the_best_epoch():
    task = Task(epochs=50)
    state = Loop(task).run(ROWS, ROWS)
    assert len(state.epochs) == state.best["epoch"] + task.settings.patience < 50
    assert task.measure(None)[0] == max(epoch["fit"] for epoch in state.epochs)


def test_refit_moves_on_from_the_best_epoch():
    plain, refitted = Task(), Task()
    Loop(plain).run(ROWS, ROWS)
    Loop(refitted).run(ROWS, ROWS, refit=ROWS)
    assert refitted.model.value > plain.model.value


def test_a_resumed_run_equals_an_unbroken_one():
    saved = []
    whole = Loop(Task(), on_epoch=lambda state: saved.append(copy.deepcopy(state))).run(ROWS, ROWS)
    resumed = Loop(Task()).run(ROWS, ROWS, state=saved[0])
    assert [e["loss"] for e in resumed.epochs] == [e["loss"] for e in whole.epochs]


def test_a_nan_loss_stops_with_the_best_weights_or_a_message():
    task = Task()
    state = Loop(task, on_epoch=lambda _: setattr(task.model, "poison", np.nan)).run(ROWS, ROWS)
    assert (state.diverged, state.best["epoch"]) == (True, 1)
    assert task.measure(None)[0] == state.best["fit"]
    with pytest.raises(InputError, match="NaN"):
        Loop(task).run(ROWS, ROWS)


def test_a_long_epoch_is_not_finished_after_a_nan():
    task, steps = Task(), []
    task.model.poison = np.nan
    rows = Shard.of(LocalBlocks.of([pa.table({"x": np.zeros(10_000, "f")})]))
    with pytest.raises(InputError, match="NaN"):
        Loop(task, on_step=lambda epoch, step, _: steps.append(step)).run(rows, ROWS)
    assert steps[-1] == STEPS_PER_CHECK


@given(st.integers(20, 200), st.integers(1, 4), st.integers(8, 30), st.integers(1, 50))
def test_workers_take_equal_steps_and_no_row_is_dropped(total, workers, batch_size, block):
    met = []
    for part in np.array_split(np.arange(total), workers):
        blocks = [pa.table({"x": part[i : i + block]}) for i in range(0, len(part), block)]
        shard = Shard(lambda blocks=blocks: blocks, len(part), total)
        batches = list(shard.batches(batch_size, np.random.default_rng(0)))
        assert len(batches) == -(-total // batch_size)
        met += [x for batch in batches for x in batch["x"].to_pylist()]
    assert sorted(met) == list(range(total))


def test_a_run_that_resumes_within_an_epoch_equals_an_unbroken_one():
    saved, tasks = [], [Task(checkpoint_minutes=0) for _ in range(2)]
    whole = Loop(tasks[0], on_pause=lambda state: saved.append(copy.deepcopy(state))).run(
        ROWS, ROWS
    )
    state = saved[5]
    assert (len(state.epochs), state.unfinished["steps"]) == (1, 2)
    resumed = Loop(tasks[1]).run(ROWS, ROWS, state=state)
    assert [e["loss"] for e in resumed.epochs] == pytest.approx([e["loss"] for e in whole.epochs])
    assert tasks[0].model.value == tasks[1].model.value


def gradient_after_one_step(**settings):
    task = Task(**settings)
    task.model.forward = lambda x: (x - task.model.value).square().mean()
    Loop(task).epoch(Shard.of(LocalBlocks.of([pa.table({"x": np.arange(10, dtype="f")})])), 1)
    return task.model.value.grad.item()


@pytest.mark.parametrize("parts", [1, 3, 50])
def test_accumulation_gives_the_gradient_of_the_whole_batch(parts):
    assert gradient_after_one_step(accumulation=parts) == pytest.approx(-9)


def test_gradients_are_clipped_to_a_length_with_their_sparse_ones():
    assert gradient_after_one_step(clip=2) == pytest.approx(-2)
    table, bias = torch.nn.Embedding(5, 1, sparse=True), torch.nn.Parameter(torch.zeros(()))
    (table(torch.tensor([1, 1, 1])).sum() + 4 * bias).backward()
    gradients.clip([table.weight, bias], 1)
    assert (table.weight.grad.to_dense().sum(), bias.grad) == pytest.approx((0.6, 0.8))


def test_the_step_size_warms_up():
    settings = TrainSettings(learning_rate=1, warm_up=0.5)
    assert [settings.rate(1, done, False) for done in (0.1, 0.5, 0.9)] == [0.2, 1, 1]


def test_batches_that_are_built_ahead_keep_their_order_and_their_errors():
    assert list(ahead(iter(range(20)))) == list(range(20))
    with pytest.raises(ZeroDivisionError):
        list(ahead(1 / n for n in (2, 1, 0)))
