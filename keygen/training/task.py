"""Keywords, as the training loop sees them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from keygen.choice import worth_giving
from keygen.evaluation.metrics import f1, hits
from keygen.generator import KeywordGenerator
from keygen.models.base import KeywordModel
from keygen.settings import KeywordSettings
from newsbase.ragged import Ragged

JUDGED = 40
"""How many of each title's proposals validation looks at. Calibration may reorder them."""


class Judged(NamedTuple):
    """One title's proposals, best first."""

    scores: list[float]
    features: list[Any]
    absent: list[bool]
    right: list[bool]
    wanted: int


class JudgedTitles(list[Judged]):
    """A list that `sum` can join, across blocks and workers."""

    def __add__(self, other: Any) -> Any:
        return JudgedTitles([*self, *(other or ())])

    def __radd__(self, other: Any) -> "JudgedTitles":
        return JudgedTitles([*(other or ()), *self])


@dataclass(frozen=True)
class KeywordTask:
    """Trains on the model's `examples`, and validates on corpus rows."""

    generator: KeywordGenerator
    objective = "f1"

    @property
    def model(self) -> KeywordModel:
        return self.generator.model

    @property
    def settings(self) -> KeywordSettings:
        return self.generator.settings

    def batch(self, rows: pa.Table, rng: np.random.Generator) -> Any:
        return self.model.batch(rows, rng)

    def measure(self, rows: pa.Table) -> JudgedTitles:
        proposed = self.generator.proposed(rows, max(JUDGED, self.generator.depth))
        return JudgedTitles(
            Judged(
                [keyword.score for keyword, _ in each],
                [proposal.features for _, proposal in each],
                [not keyword.in_title for keyword, _ in each],
                *hits([keyword.text for keyword, _ in each], gold),
            )
            for each, gold in zip(proposed, rows["keywords"].to_pylist(), strict=True)
        )

    def metrics(self, titles: JudgedTitles) -> dict[str, float]:
        """Let the model calibrate itself, and return the F1 of the keywords that it then gives."""
        scores, features, absent, right, wanted = zip(*titles, strict=True)
        hit, lacked = Ragged.from_lists(right, bool), Ragged.from_lists(absent, bool)
        new_scores = self.model.calibrate(
            [each for own in features for each in own],
            Ragged.from_lists(scores, float).values,
            hit.values,
        )
        best = hit.like(np.lexsort((-new_scores, hit.owner))).head(self.generator.depth)
        listed, is_right, is_absent, chances = (
            best.like(values[best.values]).padded()
            for values in (np.ones_like(hit.values), hit.values, lacked.values, new_scores)
        )
        unlisted = None
        if self.model.calibrated:
            unlisted = round(max(float(np.mean(wanted) - chances.sum(1).mean()), 0.0), 2)
        given = listed & worth_giving(chances, is_absent, unlisted, self.settings)
        mean = f1((is_right & given).sum(1), given.sum(1), np.array(wanted)).mean()
        return {"f1": float(mean), "unlisted": unlisted or 0.0, "titles": len(titles)}
