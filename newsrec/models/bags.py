"""What the models over TF-IDF vectors share.

A reader's features are the mean of their titles' vectors. A first layer is linear, so it can be
applied to each article once and averaged afterwards, and no reader's sparse vector is ever built.
"""

from collections.abc import Mapping
from typing import Any

import torch
from pydantic import Field
from torch import Tensor, nn

from newsbase.layers import dropout
from newsbase.tensors import Packed
from newsrec.features.terms import TermSettings
from newsrec.models.base import Encodings, RecModel
from newsrec.models.batches import Batch
from newsrec.models.layers import mean_of


class BagSettings(TermSettings):
    hidden_size: int = Field(128, ge=1, le=4096)
    dropout: float = Field(0.2, ge=0, lt=1)


def weighted_terms(features: dict[str, Packed]) -> tuple[Packed, Tensor]:
    terms, weights = features["terms"].values.unbind(1)
    return features["terms"]._replace(values=terms.long()), weights.contiguous()


class Bag(nn.Module):
    """A linear layer over sparse vectors: [N, words] -> [N, width]."""

    def __init__(self, extractors: Mapping[str, Any], width: int, spread: float = 0.1) -> None:
        super().__init__()
        self.weight = nn.Parameter(spread * torch.randn(len(extractors["terms"].vocabulary), width))

    def forward(self, features: dict[str, Packed]) -> Tensor:
        terms, weights = weighted_terms(features)
        return terms.pool(self.weight, weights)


class FieldModel(RecModel):
    """Two fields, history and candidate, with one embedding of words and a weight for each word."""

    Settings = BagSettings
    settings: BagSettings
    features = ("terms",)

    def __init__(self, settings: BagSettings, extractors: Mapping[str, Any], topics: int) -> None:
        super().__init__(settings, extractors, topics)
        self.embedding = Bag(extractors, settings.embedding_size)
        self.linear = Bag(extractors, 1, spread=0)

    def encode(self, features: dict[str, Packed]) -> Encodings:
        vector = dropout(self.embedding(features), self.settings.dropout, self.training)
        return {"vector": vector, "linear": self.linear(features)[:, 0]}

    def fields(
        self, articles: Encodings, batch: Batch, name: str = "vector"
    ) -> tuple[Tensor, Tensor]:
        """Return the reader's and the candidate's vector for each candidate, as [C, D] each."""
        readers = mean_of(batch.history, articles[name]).index_select(0, batch.candidates.owner)
        return readers, articles[name].index_select(0, batch.candidates.values)

    def first_order(self, articles: Encodings, batch: Batch) -> Tensor:
        """Return the candidates' linear terms. The history's would add the same to them all."""
        return articles["linear"].index_select(0, batch.candidates.values)
