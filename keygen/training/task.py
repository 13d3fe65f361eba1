"""Keywords, as the training loop sees them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from keygen.choice import worth_giving
from keygen.evaluation.metrics import f1, hits
from keygen.generator import KeywordGenerator
from keygen.models.base import KeywordModel
from keygen.settings import KeywordSettings
from newsbase.ragged import Ragged

UNLISTED = np.arange(0, 20, 0.25)
"""The values tried for the number of a title's keywords that the model does not think of."""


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

    def measure(self, rows: pa.Table) -> np.ndarray:
        """Return the sum of F1 for each value of UNLISTED, then of unlisted keywords and titles.

        The right value is known only once all workers' sums are in.
        """
        ranked = self.generator.rank(rows, self.generator.depth)
        texts = ([keyword.text for keyword in each] for each in ranked)
        judged = list(map(hits, texts, rows["keywords"].to_pylist()))
        wanted = np.array([count for _, count in judged])
        right = Ragged.from_lists([marks for marks, _ in judged], bool).padded()
        chances = Ragged.from_lists([[k.score for k in each] for each in ranked], float).padded(-1)
        absent = Ragged.from_lists(
            [[not k.in_title for k in each] for each in ranked], bool
        ).padded()
        listed, chances, sums = chances >= 0, chances.clip(0) * self.model.calibrated, []
        for unlisted in UNLISTED:  # with no chances, every listed keyword is worth giving
            given = listed & worth_giving(chances, absent, unlisted, self.settings.absent_boost)
            given &= given.cumsum(1) <= self.settings.max_keywords
            sums.append(f1((right & given).sum(1), given.sum(1), wanted).sum())
        return np.array([*sums, wanted.sum() - chances.sum(), len(rows)])

    def metrics(self, sums: np.ndarray) -> dict[str, float]:
        *scores, unlisted, _ = (sums / sums[-1]).tolist()
        nearest = np.abs(UNLISTED - unlisted).argmin()
        return {
            "f1": scores[nearest],
            "unlisted": float(UNLISTED[nearest]),
            "titles": int(sums[-1]),
        }
