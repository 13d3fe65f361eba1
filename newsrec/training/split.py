"""Dividing logs into training and validation impressions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from newsbase.errors import InputError
from newsbase.io.times import NEVER
from newsbase.runner import Blocks, Runner
from newsrec.data.logs import Logs
from newsrec.data.schema import SOURCE_BITS, Outcomes, milliseconds
from newsrec.data.sources import LogSource


def _sizes(block: pa.Table) -> np.ndarray:
    outcomes = Outcomes.of(block)
    return np.array([outcomes.rankable.sum(), np.count_nonzero(outcomes.clicks.lengths)])


def _is_valid(block: pa.Table, start: int, position: int | None) -> np.ndarray:
    if position is None:
        return milliseconds(block["time"]) >= start
    return block["position"].to_numpy() >= position


@dataclass(frozen=True)
class Split:
    """Training and validation impressions in one log, told apart by time or by position."""

    logs: Logs
    valid_start: int
    """The time of the first validation impression."""
    valid_position: int | None = None
    """Where the validation log begins, if it is a separate one."""
    rankable: tuple[int, ...] = ()
    """The number of training and of validation impressions with a click and a non-click."""
    clicked: tuple[int, ...] = ()
    """The number of each with a click, page views included."""

    @staticmethod
    def read(
        sources: Sequence[LogSource], valid: Sequence[LogSource], valid_share: float, runner: Runner
    ) -> "Split":
        """Read the logs. If `valid` is empty, their latest `valid_share` validates."""
        logs = Logs.read([*sources, *valid], runner).with_negatives(runner)
        logs.check_labelled("nothing can be learnt.")
        split = Split(logs, logs.summary.start_of_latest(valid_share))
        hint = f" Validation takes the latest {valid_share:.0%}, or --valid."
        if valid:
            split, hint = Split(logs, NEVER, len(sources) << SOURCE_BITS), ""
            part = split.part(logs.impressions, valid=True)
            times = part.gather(lambda block: int(milliseconds(block["time"]).min()))
            split = replace(split, valid_start=min(times, default=NEVER))
        return split._counted(hint)

    def after(self, time: int, hint: str) -> "Split":
        """Return the split in which impressions before the time only feed the live signals."""
        if time <= self.logs.summary.start:
            return self
        return replace(self, logs=replace(self.logs, since=time))._counted(hint)

    def _counted(self, hint: str) -> "Split":
        split, logs = replace(self, rankable=(), clicked=()), self.logs
        for is_valid, name in (False, "training"), (True, "validation"):
            part = split.part(logs.impressions, is_valid)
            rankable, clicked = sum(part.gather(_sizes), np.zeros(2, int)).tolist()
            split = replace(
                split, rankable=(*split.rankable, rankable), clicked=(*split.clicked, clicked)
            )
            if not rankable:
                raise InputError(
                    f"{logs.name}: no {name} impression has both a click and a non-click.{hint}"
                )
        return split

    @property
    def identity(self) -> list[object]:
        return [self.logs.identity, self.valid_start, self.valid_position]

    @property
    def is_valid(self) -> Callable[[pa.Table], np.ndarray]:
        """A function that marks the validation impressions. It is small enough to send to tasks."""
        return partial(_is_valid, start=self.valid_start, position=self.valid_position)

    def part(self, impressions: Blocks, valid: bool) -> Blocks:
        """Keep the validation impressions, or else the training ones."""
        is_valid = self.is_valid
        return impressions.filter(lambda block: is_valid(block) == valid)
