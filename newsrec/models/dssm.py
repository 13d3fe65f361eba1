"""DSSM (Huang et al., 2013): the history's titles are the query, and the candidate the document.

Departures: TF-IDF words stand for its hashed letter trigrams, which do not suit Chinese; and the
two sides share one network.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from newsbase.layers import dropout
from newsbase.tensors import Packed
from newsrec.models.bags import Bag, BagSettings
from newsrec.models.base import Encodings, TwoTower
from newsrec.models.batches import Batch
from newsrec.models.layers import mean_of

GAMMA = 5
"""The factor by which cosines are scaled before the softmax."""


class Dssm(TwoTower):
    Settings = BagSettings
    settings: BagSettings
    features = ("terms",)

    def __init__(self, settings: BagSettings, extractors: Mapping[str, Any], topics: int) -> None:
        super().__init__(settings, extractors, topics)
        hidden, width = settings.hidden_size, settings.embedding_size
        self.words = Bag(extractors, hidden)
        self.layers = nn.Sequential(
            nn.Tanh(),
            nn.Linear(hidden, hidden, False),
            nn.Tanh(),
            nn.Linear(hidden, width, False),
            nn.Tanh(),
        )
        self.newcomer = nn.Parameter(torch.zeros(width))

    def _semantic(self, words: Tensor) -> Tensor:
        return F.normalize(self.layers(words).float(), eps=1e-3)

    def encode(self, features: dict[str, Packed]) -> Encodings:
        words = dropout(self.words(features), self.settings.dropout, self.training)
        return {"words": words, "vector": self._semantic(words)}

    def readers(self, articles: Encodings, batch: Batch) -> Tensor:
        history = batch.history
        return GAMMA * self._semantic(mean_of(history, articles["words"]))
