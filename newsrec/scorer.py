"""The one scoring path: a model over some articles. Evaluation and serving both end here."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from newsbase.ragged import Ragged
from newsrec.data.schema import MISSING
from newsrec.models import scoring
from newsrec.models.base import Question, RecModel, SignalModel
from newsrec.settings import RecSettings
from newsrec.signals.counts import Counts
from newsrec.signals.definitions import compute
from newsrec.signals.events import Events
from newsrec.signals.evidence import Articles, Evidence, Reach, Requests

STORY = "story"
"""The name of the hashed words, which tell stories apart for a model that has no way to."""
BASE = "base "
"""The names of the base model's encodings start with this."""


@dataclass(frozen=True)
class Scorer:
    model: RecModel
    articles: Articles
    base: RecModel | None = None
    """The model whose score is the signal `base_score`."""

    @property
    def settings(self) -> RecSettings:
        return self.model.settings

    @property
    def story_encoding(self) -> str:
        return self.model.story_encoding or STORY

    @property
    def counts_vectors(self) -> bool:
        """Whether the model has signals that need sums of coarse vectors."""
        signals = self.model.signals if isinstance(self.model, SignalModel) else []
        return ("audience" in signals or "taste" in signals) and len(self.articles.numbers) > 0

    def queue(self, events: Events, counts: Counts) -> None:
        """Queue events, which are in time order, as this model counts them."""
        vectors = self.articles.coarse_of if self.counts_vectors else None
        counts.expect(events, vectors, self.settings.count_repeats)

    def evidence(self, requests: Requests, candidates: Ragged, counts: Counts) -> Evidence:
        settings = self.settings
        focus = self.model.focus if isinstance(self.model, SignalModel) else 0.0
        reach = Reach(settings.history, settings.delay, focus, not settings.count_repeats)
        base_scores = partial(self._base_scores, requests, candidates) if self.base else None
        return Evidence(requests, candidates, self.articles, counts, reach, base_scores)

    def _base_scores(self, requests: Requests, candidates: Ragged, history: Ragged) -> np.ndarray:
        assert self.base is not None
        encodings = self.articles.encodings.items()
        own = {name.removeprefix(BASE): each for name, each in encodings if name.startswith(BASE)}
        scores = scoring.score(self.base, own, history, candidates, requests.users).values
        return np.where(candidates.values == MISSING, 0, scores)

    def signals(
        self, names: Sequence[str], requests: Requests, candidates: Ragged, counts: Counts
    ) -> np.ndarray:
        """Return [candidates, names]. The values of a MISSING candidate mean nothing."""
        return compute(names, self.evidence(requests, candidates, counts))

    @torch.inference_mode()
    def score(
        self, requests: Requests, candidates: Ragged, counts: Counts, question: Question
    ) -> Ragged:
        """Score each request's candidates. A MISSING one gets -inf."""
        model = self.model
        if not isinstance(model, SignalModel) or (candidates.values == MISSING).all():
            encodings = self.articles.encodings
            return scoring.score(model, encodings, requests.history, candidates, requests.users)
        signals = self.signals(model.signals, requests, candidates, counts)
        return scoring.combine(model, signals, candidates, question)
