"""A model of text, as the training loop sees it."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import torch

from newsbase.ragged import Ragged
from newsrec.data.schema import MISSING, Outcomes
from newsrec.evaluation.metrics import METRICS, ranking_metrics
from newsrec.models import scoring
from newsrec.models.base import RecModel, TrainingArticles
from newsrec.models.batches import TrainingBatch, recent_history
from newsrec.settings import RecSettings
from newsrec.training.examples import compact, training_batch


@dataclass(frozen=True)
class RecTask:
    """Trains on the rows of `click_rows`, and validates on impressions."""

    model: RecModel
    articles: TrainingArticles
    objective = "auc"

    @property
    def settings(self) -> RecSettings:
        return self.model.settings

    def batch(self, rows: pa.Table, rng: np.random.Generator) -> TrainingBatch:
        features, topics, _ = self.articles
        return training_batch(rows, features, topics, self.settings.negatives, rng)

    def measure(self, rows: pa.Table) -> np.ndarray:
        outcomes = Outcomes.of(rows)
        history = recent_history(Ragged.from_arrow(rows["history"]), self.settings.history)
        used, history, candidates = compact(history, outcomes.candidates)
        candidates.values[outcomes.candidates.values == MISSING] = MISSING
        device = next(self.model.parameters(), torch.empty(0)).device
        encodings = scoring.encode(self.model, self.articles.features, used.clip(0), device)
        scores = scoring.score(self.model, encodings, history, candidates, rows["user"])
        metrics = ranking_metrics(scores, outcomes.clicked)[outcomes.rankable]
        return np.append(metrics.sum(0), len(metrics))

    def metrics(self, sums: np.ndarray) -> dict[str, float]:
        means = (sums[:-1] / sums[-1]).tolist()
        return dict(zip(METRICS, means, strict=True)) | {"impressions": int(sums[-1])}
