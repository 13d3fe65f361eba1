"""Okura et al., 2017: a denoising auto-encoder for articles, and a GRU over the history.

Departures: it reads titles, and abstracts if asked, not bodies; it rebuilds only the commonest
words; and both parts train in one loop, though clicks never change the auto-encoder.
"""

from collections.abc import Mapping
from typing import Any

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from newsbase.tensors import Packed
from newsrec.data.schema import NO_TOPIC
from newsrec.features.terms import TermSettings
from newsrec.models.bags import Bag, weighted_terms
from newsrec.models.base import Encodings, TwoTower
from newsrec.models.batches import Batch, TrainingBatch
from newsrec.models.layers import last_state

REBUILT_WORDS = 3_000
REBUILT_ARTICLES = 256


class GruSettings(TermSettings):
    learning_rate: float = Field(3e-3, gt=0)
    noise: float = Field(0.3, ge=0, lt=1)
    """The share of words hidden from the auto-encoder."""
    topic_weight: float = Field(1.0, ge=0)
    """The weight of the loss that brings the articles of one topic together."""


class Gru(TwoTower):
    Settings = GruSettings
    settings: GruSettings
    features = ("terms",)

    def __init__(self, settings: GruSettings, extractors: Mapping[str, Any], topics: int) -> None:
        super().__init__(settings, extractors, topics)
        width = settings.embedding_size
        self.encoder = Bag(extractors, width)
        self.decoder = nn.Linear(width, REBUILT_WORDS)
        nn.init.constant_(self.decoder.bias, -6)
        self.gru = nn.GRU(width, width, batch_first=True)
        self.newcomer = nn.Parameter(torch.zeros(width))

    def encode(self, features: dict[str, Packed]) -> Encodings:
        return {"vector": self.encoder(features).tanh().detach()}

    def readers(self, articles: Encodings, batch: Batch) -> Tensor:
        return last_state(self.gru, batch.history, articles["vector"])

    def forward(self, batch: TrainingBatch) -> Tensor:
        terms, x = weighted_terms(batch.features)
        some = torch.randperm(terms.rows, device=x.device)[:REBUILT_ARTICLES]
        h = terms.pool(self.encoder.weight, F.dropout(x, self.settings.noise))[some].tanh()
        present = x.new_zeros(terms.rows, REBUILT_WORDS + 1, dtype=torch.bool)
        present[terms.owner, terms.values.clamp(max=REBUILT_WORDS)] = present.new_ones(())
        logits, target = self.decoder(h).float(), present[some, :-1].float()
        rebuilding = F.binary_cross_entropy_with_logits(logits, target) * REBUILT_WORDS / 10

        # Each article should be nearer to its topic's other articles than to the rest.
        topics, similarity = batch.topics[some], (h @ h.T).float()
        same = (topics[:, None] == topics).fill_diagonal_(False) & (topics != NO_TOPIC)
        other = (topics[:, None] != topics) & (topics != NO_TOPIC)
        own = (similarity * same).sum(1, keepdim=True) / same.sum(1, keepdim=True).clamp(min=1)
        other &= same.any(1, keepdim=True)
        apart = (F.softplus(similarity - own) * other).sum() / other.sum().clamp(min=1)
        return super().forward(batch) + rebuilding + self.settings.topic_weight * apart
