"""NRMS (Wu et al., EMNLP 2019): multi-head self-attention over words, and again over the history.

Departures: those of our TANR, whose word vectors, dropout and batches it shares.
"""

from collections.abc import Mapping
from typing import Any, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn import functional as F

from newsbase.layers import dropout, linear
from newsbase.tensors import Packed
from newsrec.features.tokens import TokenSettings
from newsrec.models.base import Encodings, TwoTower
from newsrec.models.batches import Batch
from newsrec.models.layers import Attention, WordVectors, by_length, distinct_words

GROUPS = 4


class NrmsSettings(TokenSettings):
    epochs: int = Field(4, ge=1)
    hidden_size: int = Field(256, ge=1, le=4096)
    """The size of news and user vectors, which the heads share equally."""
    heads: int = Field(16, ge=1)
    attention_size: int = Field(200, ge=1, le=4096)
    dropout: float = Field(0.2, ge=0, lt=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.hidden_size % self.heads:
            raise ValueError("hidden_size must be a multiple of heads")
        return self


class SelfAttention(nn.Module):
    """Self-attention within each row, then additive attention to one vector."""

    def __init__(self, width: int, settings: NrmsSettings) -> None:
        super().__init__()
        self.heads = settings.heads
        self.project = nn.Linear(width, 3 * settings.hidden_size, bias=False)
        nn.init.normal_(self.project.weight, std=width**-0.5)
        self.pooling = Attention(settings.hidden_size, settings.attention_size)

    def forward(self, vectors: Tensor, rows: Packed) -> Tensor:
        """The values of `rows` pick among `vectors`, each of which is projected once."""
        projected, (index, mask) = linear(vectors, self.project.weight, None), rows.padded()
        mask[:, 0] = True  # an empty row must attend to something
        groups, pooled = by_length(rows, GROUPS), []
        for group, length in groups:
            real, x = mask[group, :length], F.embedding(index[group, :length], projected).float()
            q, k, v = x.unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)  # [R, heads, L, D]
            with torch.autocast("cpu", enabled=False):  # on a CPU, its bf16 is seven times slower
                h = F.scaled_dot_product_attention(q, k, v, real[:, None, None])
            h = h.transpose(1, 2).flatten(2)
            alpha = self.pooling(h).float().masked_fill(~real, -torch.inf).softmax(1)
            pooled.append((alpha[:, None] @ h)[:, 0].float())
        order = torch.cat([group for group, _ in groups])
        return torch.cat(pooled).index_select(0, order.argsort())


class Nrms(TwoTower):
    Settings = NrmsSettings
    settings: NrmsSettings
    features = ("tokens",)

    def __init__(self, settings: NrmsSettings, extractors: Mapping[str, Any], topics: int) -> None:
        super().__init__(settings, extractors, topics)
        self.words = WordVectors(extractors["tokens"])
        self.news_encoder = SelfAttention(self.words.width, settings)
        self.user_encoder = SelfAttention(settings.hidden_size, settings)
        self.newcomer = nn.Parameter(torch.zeros(settings.hidden_size))

    def encode(self, features: dict[str, Packed]) -> Encodings:
        words, titles = distinct_words(features["tokens"])
        vectors = dropout(self.words(words), self.settings.dropout, self.training)
        return {
            "vector": dropout(
                self.news_encoder(vectors, titles), self.settings.dropout, self.training
            )
        }

    def readers(self, articles: Encodings, batch: Batch) -> Tensor:
        history = batch.history
        read = articles["vector"].index_select(0, F.pad(history.values, (0, 1)))  # never empty
        places = torch.arange(len(history.values), device=read.device)
        return self.user_encoder(read, history._replace(values=places))
