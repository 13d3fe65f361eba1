"""A model of signals, as the training loop sees it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from torch import Tensor

from newsbase.runner import Blocks
from newsrec.data.schema import Outcomes
from newsrec.evaluation.metrics import METRICS, ranking_metrics
from newsrec.models import scoring
from newsrec.models.base import Question, SignalModel
from newsrec.models.tanr_live import Clicks, TanrLive
from newsrec.settings import RecSettings
from newsrec.training.signal_rows import clicks_of, signals_of

JUDGED_BY = {Question.SHOWN: METRICS.index("auc"), Question.CATALOGUE: METRICS.index("mrr")}
SOLVED_ON = 30_000
"""The most clicks per question for which the linear weights are solved."""
CLEAR_GAIN = 3.0
"""A network is used if its gain on validation is this many standard errors. Every epoch is
another try, so the usual two would let chance through."""


@dataclass(frozen=True)
class SignalTask:
    """Trains and validates on the rows of `signal_rows`."""

    model: SignalModel
    objective = "combined"

    @property
    def settings(self) -> RecSettings:
        return self.model.settings

    def batch(self, rows: pa.Table, rng: np.random.Generator) -> dict[Question, Clicks]:
        return {each: clicks_of(rows, each, len(self.model.signals)) for each in Question}

    def _measure(self, rows: pa.Table, question: Question) -> np.ndarray:
        """Return the sums of: metrics without the network, and with it; the gain squared; 1."""
        model, outcomes = self.model, Outcomes.of(rows)
        signals = signals_of(rows, len(model.signals)).values
        found = [
            ranking_metrics(scores, outcomes.clicked)
            for scores in scoring.stages(model, signals, outcomes.candidates, question)
        ]
        gain = (found[-1] - found[0])[:, JUDGED_BY[question]]
        return np.column_stack([found[0], found[-1], gain**2, np.ones(len(rows))]).sum(0)

    def measure(self, rows: pa.Table) -> np.ndarray:
        questions = rows["question"].to_numpy()
        return np.stack([self._measure(rows.filter(questions == each), each) for each in Question])

    def metrics(self, sums: np.ndarray) -> dict[str, float]:
        """Open each gate whose network has a clear gain, and return the metrics that result."""
        found = {}
        for question, own in zip(Question, sums, strict=True):
            plain, full = own[:-2].reshape(2, -1)
            gain = (full - plain)[JUDGED_BY[question]]
            is_clear = bool(gain > CLEAR_GAIN * np.sqrt(own[-2]))
            if isinstance(self.model, TanrLive) and self.model.networks is not None:
                self.model.gates.data[question] = is_clear
            found[question] = ((full if is_clear else plain) / max(own[-1], 1)).tolist()
        auc, mrr = (found[question][JUDGED_BY[question]] for question in Question)
        return dict(zip(METRICS, found[Question.SHOWN], strict=True)) | {
            "impressions": int(sums[Question.SHOWN, -1]),
            "shortlist_mrr": mrr,
            "combined": (auc + mrr) / 2,
        }


def _first_rows(rows: Blocks, question: Question) -> Iterator[pa.Table]:
    room = SOLVED_ON
    for block in rows.tables():
        if len(own := block.filter(block["question"].to_numpy() == question)[:room]):
            room -= len(own)
            yield own


def solve_weights(model: TanrLive, start: Tensor, *parts: Blocks) -> None:
    """Fit the linear weights to the first rows of each part, which are a random sample."""
    for question in Question:
        if tables := [table for part in parts for table in _first_rows(part, question)]:
            clicks = clicks_of(pa.concat_tables(tables), question, len(model.signals))
            model.solve(clicks, question, start[question])
            if not model.mean[question].any():  # an inherited network keeps the inputs it knows
                model.standardise(clicks, question)
