"""Replaying the training log: for rows of signals, the closing counts and the baselines."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from newsbase import progress
from newsbase.runner import Blocks, Runner, Shared, boxed
from newsrec.data.schema import Outcomes, lots, milliseconds
from newsrec.evaluation import contest
from newsrec.models.base import Question
from newsrec.ranker import Ranker
from newsrec.scorer import Scorer
from newsrec.signals.counts import HALF_LIVES
from newsrec.signals.replay import Marks, Replay, Window
from newsrec.training.signal_rows import signal_rows
from newsrec.training.split import Split

VALIDATED = 20_000
"""About the most impressions on which a model of signals, or any baseline, is validated."""


def _sample(split: Split, training: int, validation: int, among: tuple[int, ...]) -> Marks:
    """Mark about these many impressions with a click, given how many each part has to draw from."""
    is_valid, shares = split.is_valid, (validation / among[1], training / among[0])
    since = split.logs.since

    def is_drawn(impressions: pa.Table) -> np.ndarray:
        has_click = Outcomes.of(impressions).clicks.lengths > 0
        has_click &= milliseconds(impressions["time"]) >= since
        return has_click & (lots(impressions) < np.where(is_valid(impressions), *shares))

    return is_drawn


@dataclass(frozen=True)
class Replays:
    split: Split
    ranker: Ranker
    scorer: Scorer
    whole: Replay
    validated: Replay
    """The same, unless with `live=false` its counts stop where validation starts."""
    _shared: Shared[Scorer]

    @staticmethod
    def of(split: Split, ranker: Ranker, runner: Runner, training_lists: int = 0) -> "Replays":
        scorer = ranker.scorer(split.logs.articles, runner.apply)
        progress.say("Replaying the log.")
        shared = runner.share(scorer)
        listed = _sample(split, training_lists, scorer.settings.lists, split.clicked)
        arguments = split.logs, shared, ranker.counts, runner, listed
        whole = Replay.of(*arguments)
        validated = whole if scorer.settings.live else Replay.of(*arguments, split.valid_start)
        return Replays(split, ranker, scorer, whole, validated, shared)

    def rows(self, clicks: int, valid: bool, per_click: bool) -> Blocks:
        """Return one part's rows of signals in random order, from about `clicks` impressions."""
        is_valid, is_drawn = (
            self.split.is_valid,
            _sample(self.split, clicks, clicks, self.split.rankable),
        )

        def rows(window: Window) -> Iterator[pa.Table]:
            part = window.impressions.filter(is_valid(window.impressions) == valid)
            yield from signal_rows(window, part.filter(is_drawn(part)), Question.SHOWN, per_click)
            yield from signal_rows(window, part, Question.CATALOGUE, per_click)

        replay = self.whole if per_click else self.validated
        return replay.map(rows, self._shared).sort("shuffle").cache()

    def contest(self, runner: Runner) -> dict[str, Any]:
        """Return how the model, as it is now, does against its baselines on validation."""
        progress.say("Comparing the model with its baselines.")
        untrained = self.ranker.untrained(self.scorer, self.split.logs.articles, runner.apply)
        shared = runner.share((self.scorer, untrained))
        is_valid, is_drawn = (
            self.split.is_valid,
            _sample(self.split, 0, VALIDATED, self.split.rankable),
        )

        def judge(window: Window) -> Iterator[pa.Table]:
            part, untrained = window.impressions.filter(is_valid(window.impressions)), shared()[1]
            if len(part):
                yield boxed(contest.served(window, part, untrained))
                drawn = part.filter(is_drawn(part))
                for found in contest.scored(window, drawn, untrained, list(HALF_LIVES)):
                    yield boxed(contest.Results.of_scores(*found))

        results = self.validated.map(judge, lambda: shared()[0]).unboxed()
        return contest.report(sum(results, contest.Results()), half_life=None)
