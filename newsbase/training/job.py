"""A training job, which either model family can plan and either runner can run."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from newsbase import progress
from newsbase.io.location import Location
from newsbase.runner import Blocks, Runner
from newsbase.training.loop import State, Task

M = TypeVar("M")


@dataclass(frozen=True)
class Job(Generic[M]):
    """An untrained model and its data."""

    task: Task
    train: Blocks
    valid: Blocks
    finish: Callable[[dict[str, Any]], M]
    """Given the run's report, which it may add to, it returns the trained model, ready to save."""
    identity: list[object]
    """JSON that is equal for two jobs only if one may resume the other."""
    notes: dict[str, Any]
    """What the report says about the data."""
    refit: Blocks | None = None
    """Rows for one last pass, after the best epoch has been chosen."""

    def run(self, runner: Runner, checkpoint: Location | None = None) -> tuple[M, dict[str, Any]]:
        """Train, and return the model with its best weights, and a report of the run."""
        model = self.task.model
        state = (
            runner.train(self, checkpoint) if list(model.parameters()) else self._validate(runner)
        )
        if state.diverged:
            progress.say(
                "The loss became NaN or infinite, so training stopped. "
                f"Epoch {state.best['epoch']} is kept. Lower learning_rate."
            )
        model.cpu().eval().load_state_dict(state.best_weights, strict=False)
        validation = dict(state.best)
        report = self.notes | {
            "best_epoch": validation.pop("epoch"),
            "validation": validation or None,
            "samples_per_second": state.samples_per_second,
            "epochs": state.epochs,
            "diverged": state.diverged,
            "workers": state.workers,
        }
        return self.finish(report), report

    def _validate(self, runner: Runner) -> State:
        """Validate a model that has no weights to learn, if there are rows for that."""
        task = runner.share(self.task)
        sums = list(self.valid.gather(lambda rows: task().measure(rows)))
        return State(best={"epoch": 0, **(self.task.metrics(sum(sums)) if sums else {})})
