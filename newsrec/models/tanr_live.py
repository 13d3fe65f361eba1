"""TANR's ideas on a pretrained sentence encoder, plus what readers are clicking now.

    score = scale · Σ α_i cos(r_i, r) / ‖mean r_i‖  +  weights · live signals

r is the candidate's news vector and r_i those of the history. Before any gradient step this is
already a good ranker, and every learned part starts as no change to it.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from newsbase.tensors import Packed, tensor
from newsrec.data.schema import NO_TOPIC
from newsrec.features.sentences import SentenceSettings
from newsrec.models.base import (
    Encodings,
    RecModel,
    ScoreParts,
    TrainingArticles,
    topic_loss,
)
from newsrec.models.batches import Batch, TrainingBatch
from newsrec.models.layers import mean_of
from newsrec.signals.definitions import SIGNALS

PACE = 20.0
"""The few scalar weights have ample data, so they learn this much faster than the matrices."""
SIGNAL_START = {"click_lift_4h": 0.3, "click_lift_16h": 0.3, "attention_lift_4h": 0.3, "age": -0.05}


class TanrLiveSettings(SentenceSettings):
    epochs: int = Field(6, ge=1)
    learning_rate: float = Field(3e-4, gt=0)
    learning_rate_decay: float = Field(0.7, gt=0, le=1)
    history: int = Field(100, ge=1, le=1000)
    negatives: int = Field(16, ge=1, le=1000)
    topic_weight: float = Field(0.2, ge=0)
    """λ: the weight of the topic loss. At 0 the news vector has no topic part."""
    news_attention: bool = True
    """If false, every click in the history weighs the same."""
    adapter_size: int = Field(32, ge=0, le=4096)
    """The rank of the learned change to sentence vectors; 0 for none."""


class Scalars(nn.Module):
    """Learned numbers that keep the sign they start with; those that start at 0 are free."""

    start: Tensor

    def __init__(self, *start: float) -> None:
        super().__init__()
        self.register_buffer("start", torch.tensor(start))
        self.change = nn.Parameter(torch.zeros(len(start)))

    def forward(self) -> Tensor:
        change = PACE * self.change
        return torch.where(self.start == 0, change / 4, self.start * change.exp())


def pair_loss(scores: Tensor, batch: TrainingBatch) -> Tensor:
    """Compare the click with each non-click alone, which follows AUC better than a softmax does."""
    scores = scores.view(batch.impressions.history.rows, -1)
    return F.softplus(scores[:, 1:] - scores[:, :1]).mean()


class TanrLive(RecModel):
    Settings = TanrLiveSettings
    settings: TanrLiveSettings
    features = ("sentence",)
    uses_signals = True
    starts_useful = True
    story_encoding = "vector"
    centre: Tensor

    def __init__(
        self, settings: TanrLiveSettings, extractors: Mapping[str, Any], topics: int
    ) -> None:
        super().__init__(settings, extractors, topics)
        width, rank = extractors["sentence"].encoder.width, settings.adapter_size
        topics = topics if settings.topic_weight else 0
        self.register_buffer("centre", torch.zeros(width + topics))
        self.adapter = None
        if rank:
            up = nn.Linear(rank, width, bias=False)
            nn.init.zeros_(up.weight)
            self.adapter = nn.Sequential(nn.Linear(width, rank, bias=False), up)
        self.topic_predictor = None
        if topics:
            self.topic_predictor = nn.Linear(width, topics)
            nn.init.zeros_(self.topic_predictor.weight)
        self.scalars = Scalars(3.0, 2.0, 0.45)  # scale, focus, topic
        self.signal_weights = Scalars(*(SIGNAL_START.get(name, 0.0) for name in SIGNALS))

    def fit(self, articles: TrainingArticles) -> None:
        """Learn topics from all articles, clicked or not, and centre on what readers read.

        Without centring, whatever resembles the average click would suit every reader.
        """
        sentences, topics = tensor(articles.features["sentence"].values), tensor(articles.topics)
        if (predictor := self.topic_predictor) is not None:
            optimizer = torch.optim.LBFGS(
                predictor.parameters(), max_iter=80, line_search_fn="strong_wolfe"
            )
            prior = 25 / max((articles.topics != NO_TOPIC).sum(), 1000)
            earlier = predictor.weight.detach().clone()

            def closure() -> Tensor:
                optimizer.zero_grad()
                loss = topic_loss(predictor(10 * sentences), topics)
                loss = loss + prior * (predictor.weight - earlier).square().sum()
                loss.backward()
                return loss

            optimizer.step(closure)
            optimizer.zero_grad()
        with torch.no_grad():
            reads = articles.reads + 100 / len(sentences)  # all articles, if there are few reads
            shares = tensor((reads / reads.sum()).astype(np.float32))
            self.centre.copy_(shares @ torch.cat([sentences, self._topics(sentences)[1]], 1))

    def _topics(self, sentences: Tensor) -> tuple[Tensor, Tensor]:
        """Return the topic logits, and the roots of the probabilities, which have unit length."""
        if self.topic_predictor is None:
            return sentences[:, :0], sentences[:, :0]
        logits = self.topic_predictor(10 * sentences).float()
        return logits, (logits.log_softmax(1) / 2).exp()

    def encode(self, features: dict[str, Packed]) -> Encodings:
        s = features["sentence"].values  # [N, E]
        logits, topic = self._topics(s)
        text = F.normalize(s - self.centre[: s.shape[1]])
        if self.adapter is not None:
            text = text + self.adapter(text)
        topic = self.scalars()[2] * (topic - self.centre[s.shape[1] :])
        r = F.normalize(torch.cat([text, topic], 1))  # [N, E + topics]
        return {"vector": r, "topics": logits}

    def _mean_click(self, articles: Encodings, history: Packed) -> tuple[Tensor, Tensor]:
        """Return each history's mean vector, and a scale that makes up for varied interests."""
        mean = mean_of(history, articles["vector"])
        return mean, self.scalars()[0] / (mean.square().sum(1) + 0.01).sqrt()

    def queries(self, articles: Encodings, history: Packed) -> Tensor:
        mean, scale = self._mean_click(articles, history)
        return mean * scale[:, None]

    def _matches(self, articles: Encodings, batch: Batch) -> Tensor:
        """Return each click's part of each score, as [C, H]. Similar clicks weigh more."""
        (read, clicked), shown = batch.history.padded(), batch.candidates.padded()[0]
        vectors = articles["vector"]
        cosines = (F.embedding(shown, vectors) @ F.embedding(read, vectors).mT).float()  # [B, C, H]
        focus = self.scalars()[1] * self.settings.news_attention
        logits = (focus * cosines).masked_fill(~clicked[:, None], -1e30)
        scale = self._mean_click(articles, batch.history)[1] * clicked[:, 0]
        return batch.candidates.unpadded(logits.softmax(2) * cosines * scale[:, None, None])

    def signal_scores(self, signals: Tensor) -> Tensor:
        return (signals * self.signal_weights()).sum(1)

    def score(self, articles: Encodings, batch: Batch) -> Tensor:
        assert batch.signals is not None
        return self._matches(articles, batch).sum(1) + self.signal_scores(batch.signals)

    def topic_logits(self, articles: Encodings) -> Tensor | None:
        return None if self.topic_predictor is None else articles["topics"]

    def loss(self, articles: Encodings, batch: TrainingBatch) -> Tensor:
        signals = batch.impressions.signals
        assert signals is not None
        interest = self._matches(articles, batch.impressions).sum(1)
        # The second term keeps the headlines good on their own, for when no events arrive.
        loss = pair_loss(interest + self.signal_scores(signals), batch) + pair_loss(interest, batch)
        if (logits := self.topic_logits(articles)) is not None:
            loss = loss + self.settings.topic_weight * topic_loss(logits, batch.topics)
        return loss

    def parts(self, articles: Encodings, batch: Batch) -> ScoreParts:
        assert batch.signals is not None
        terms, age = batch.signals * self.signal_weights(), SIGNALS.index("age")
        others = {"popularity": terms.sum(1) - terms[:, age], "freshness": terms[:, age]}
        return ScoreParts(self._matches(articles, batch), others)
