"""Keywords, as the training loop sees them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from keygen.generator import KeywordGenerator
from keygen.metrics import f1, hits
from keygen.models.base import KeywordModel
from keygen.settings import KeywordSettings
from newsbase.ragged import Ragged

THRESHOLDS = np.arange(30) / 50


@dataclass(frozen=True)
class KeywordTask:
    """It trains on the model's `examples` and validates on corpus rows."""

    generator: KeywordGenerator
    objective = "f1"
    starts_useful = False

    @property
    def model(self) -> KeywordModel:
        return self.generator.model

    @property
    def settings(self) -> KeywordSettings:
        return self.generator.settings

    def batch(self, rows: pa.Table, rng: np.random.Generator) -> Any:
        return self.model.batch(rows, rng)

    def measure(self, rows: pa.Table) -> np.ndarray:
        """The sum of F1 at each threshold, then the number of titles."""
        ranked = self.generator.rank(rows, self.settings.max_keywords)
        judged = list(
            map(hits, ([k.text for k in ks] for ks in ranked), rows["keywords"].to_pylist())
        )
        right = Ragged.from_lists([marks for marks, _ in judged], bool)
        scores = np.array([keyword.score for keywords in ranked for keyword in keywords])
        wanted, sums = np.array([count for _, count in judged]), []
        for threshold in THRESHOLDS if self.model.calibrated else THRESHOLDS[:1]:
            chosen = right.where((scores >= threshold) | (right.place == 0))
            sums.append(f1(chosen.sums(), chosen.lengths, wanted).sum())
        return np.array([*sums, len(rows)])

    def figures(self, sums: np.ndarray) -> dict[str, float]:
        best = sums[:-1].argmax()
        f1_at_best, threshold = float(sums[best] / sums[-1]), float(THRESHOLDS[best])
        return {"f1": f1_at_best, "threshold": threshold, "titles": int(sums[-1])}
