"""Kim's CNN (2014) for titles, with max pooling over the history, as TANR's paper describes it.

Departure: windows of 2, 3 and 4 tokens rather than 3, 4 and 5, since titles are short.
"""

from collections.abc import Mapping
from typing import Any

import torch
from pydantic import Field
from torch import Tensor, nn

from newsbase.layers import dropout
from newsbase.tensors import Packed
from newsrec.features.tokens import TokenSettings
from newsrec.models.base import Encodings, TwoTower
from newsrec.models.batches import Batch
from newsrec.models.layers import WordConvolution, WordVectors, distinct_words, max_of

WINDOWS = (2, 3, 4)


class CnnSettings(TokenSettings):
    epochs: int = Field(4, ge=1)
    filters: int = Field(100, ge=1, le=4096)
    """The number of filters for each window size."""
    dropout: float = Field(0.2, ge=0, lt=1)


class KimCnn(nn.Module):
    def __init__(self, width: int, filters: int) -> None:
        super().__init__()
        self.width = filters * len(WINDOWS)
        self.convolutions = nn.ModuleList(WordConvolution(width, filters, w) for w in WINDOWS)

    def forward(self, vectors: Tensor, titles: Packed) -> Tensor:
        return torch.cat(
            [max_of(titles, each(vectors, titles)).relu() for each in self.convolutions], 1
        )


class Cnn(TwoTower):
    Settings = CnnSettings
    settings: CnnSettings
    features = ("tokens",)

    def __init__(self, settings: CnnSettings, extractors: Mapping[str, Any], topics: int) -> None:
        super().__init__(settings, extractors, topics)
        self.words = WordVectors(extractors["tokens"])
        self.cnn = KimCnn(self.words.width, settings.filters)
        self.newcomer = nn.Parameter(torch.zeros(self.cnn.width))

    def encode(self, features: dict[str, Packed]) -> Encodings:
        words, titles = distinct_words(features["tokens"])
        vectors = dropout(self.words(words), self.settings.dropout, self.training)
        return {"vector": self.cnn(vectors, titles)}

    def readers(self, articles: Encodings, batch: Batch) -> Tensor:
        history = batch.history
        return max_of(history, articles["vector"].index_select(0, history.values))
