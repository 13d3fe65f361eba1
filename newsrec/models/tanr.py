"""TANR: Wu et al., "Neural News Recommendation with Topic-Aware News Representation", ACL 2019.

N articles hold T tokens, of which W are distinct. B readers are scored on C candidates.
"""

from collections.abc import Mapping
from typing import Any

import torch
from pydantic import Field
from torch import Tensor, nn

from newsbase.layers import dropout
from newsbase.tensors import Packed
from newsrec.models.base import Encodings, ScoreParts, TwoTower, topic_loss
from newsrec.models.batches import Batch, TrainingBatch
from newsrec.models.layers import (
    Attention,
    TitleSettings,
    WordConvolution,
    WordVectors,
    attended,
    distinct_words,
    pool_words,
)


class TanrSettings(TitleSettings):
    word_attention: bool = True
    """If false, a title is the mean of its words."""
    news_attention: bool = True
    """If false, a reader is the mean of their clicks."""
    topic_weight: float = Field(0.2, ge=0)
    """λ: the weight of the topic loss."""


class TopicAware(TwoTower):
    """The paper from Eq. 3 on, over any encoder that gives `vector` and `attention`."""

    settings: Any
    topic_predictor: nn.Linear | None
    candidates_per_call = 1 << 16

    def readers(self, articles: Encodings, batch: Batch) -> Tensor:
        return attended(batch.history, articles["attention"], articles["vector"])  # Eq. 4

    def topic_logits(self, articles: Encodings) -> Tensor | None:
        if self.topic_predictor is None:
            return None
        with torch.autocast("cpu", enabled=False):  # bf16 would compile a kernel for each N
            return self.topic_predictor(articles["vector"])  # Eq. 7

    def loss(self, articles: Encodings, batch: TrainingBatch) -> Tensor:
        loss = super().loss(articles, batch)  # Eq. 5, 6
        if (logits := self.topic_logits(articles)) is None:
            return loss
        return loss + self.settings.topic_weight * topic_loss(logits, batch.topics)  # Eq. 8, 9

    def parts(self, articles: Encodings, batch: Batch) -> ScoreParts:
        history, candidates, vectors = batch.history, batch.candidates, articles["vector"]
        read, mask = history.padded()
        alpha = articles["attention"][read].masked_fill(~mask, -1e30).softmax(1) * mask
        shown = vectors[candidates.values]
        clicks = torch.einsum("chf,cf->ch", vectors[read[candidates.owner]], shown)
        appeal = (history.lengths == 0)[candidates.owner] * (shown @ self.newcomer)
        return ScoreParts(clicks * alpha[candidates.owner], {"general_appeal": appeal})


class Tanr(TopicAware):
    Settings = TanrSettings
    settings: TanrSettings
    features = ("tokens",)

    def __init__(self, settings: TanrSettings, extractors: Mapping[str, Any], topics: int) -> None:
        super().__init__(settings, extractors, topics)
        filters, size = settings.filters, settings.attention_size
        self.words = WordVectors(extractors["tokens"])
        self.convolution = WordConvolution(self.words.width, filters, settings.window)
        self.word_attention = Attention(filters, size, settings.word_attention)
        self.news_attention = Attention(filters, size, settings.news_attention)
        self.topic_predictor = (
            nn.Linear(filters, topics) if topics and settings.topic_weight else None
        )
        self.newcomer = nn.Parameter(torch.zeros(filters))

    def encode(self, features: dict[str, Packed]) -> Encodings:
        words, titles = distinct_words(features["tokens"])
        e = dropout(self.words(words), self.settings.dropout, self.training)  # [W, E]
        c = self.convolution(e, titles)  # [T, F]
        r = pool_words(titles, c, self.word_attention)  # ReLU, and Eq. 1, 2: [N, F]
        r = dropout(r, self.settings.dropout, self.training)
        # Eq. 3 depends on the article alone, so it is not repeated for every reader.
        return {"vector": r, "attention": self.news_attention(r)}


class TanrBasicSettings(TanrSettings):
    topic_weight: float = Field(0.0, ge=0)


class TanrBasic(Tanr):
    """The paper's model without the topic task."""

    Settings = TanrBasicSettings
