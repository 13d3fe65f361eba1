"""LSTUR (An et al., ACL 2019): a reader's long-term vector starts a GRU over their recent clicks.

This is the paper's LSTUR-ini. Departures: the vectors of topic and subtopic are added to the
title's and not joined to it. A reader whom training never met starts from zeros, as a masked one
does.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from newsbase.tensors import Packed, tensor
from newsbase.training.optimizer import WordTable
from newsrec.features.fields import CATEGORIES
from newsrec.models.base import Encodings, RecModel, TwoTower
from newsrec.models.batches import Batch
from newsrec.models.layers import TitleEncoder, TitleSettings, last_state


class LsturSettings(TitleSettings):
    filters: int = Field(300, ge=1, le=4096)
    """The size of news and user vectors."""
    masking: float = Field(0.5, ge=0, le=1)
    """The chance that training hides a reader's long-term vector."""


class LongTerm(nn.Module):
    """A vector for each known reader, and zeros for any other."""

    keys: Tensor
    """The `reader_keys` in rising order. The first is 0, which stands for nobody."""

    def __init__(self, keys: Tensor, width: int) -> None:
        super().__init__()
        self.register_buffer("keys", keys)
        self.table = WordTable(len(keys), width)

    def forward(self, keys: Tensor) -> Tensor:
        rows = torch.searchsorted(self.keys, keys).clamp(max=len(self.keys) - 1)
        return self.table(rows) * ((self.keys[rows] == keys) & (keys != 0))[:, None]


class Lstur(TwoTower):
    Settings = LsturSettings
    settings: LsturSettings
    features = ("tokens", "categories")
    knows_readers = True
    candidates_per_call = 1 << 14

    def __init__(self, settings: LsturSettings, extractors: Mapping[str, Any], topics: int) -> None:
        super().__init__(settings, extractors, topics)
        width = settings.filters
        self.titles = TitleEncoder(extractors["tokens"], settings)
        self.categories = nn.EmbeddingBag(CATEGORIES, width, mode="sum")
        nn.init.normal_(self.categories.weight, std=0.02)
        self.long_term = LongTerm(torch.zeros(1, dtype=torch.int64), width)
        self.gru = nn.GRU(width, width, batch_first=True)
        self.newcomer = nn.Parameter(torch.zeros(width))

    def load_state_dict(self, state_dict: Mapping[str, Any], *args: Any, **options: Any) -> Any:
        if (keys := state_dict.get("long_term.keys")) is not None:
            self.long_term = LongTerm(keys.clone(), self.settings.filters)
        return super().load_state_dict(state_dict, *args, **options)

    def inherit(self, previous: RecModel) -> None:
        assert isinstance(previous, Lstur)
        self.long_term = LongTerm(previous.long_term.keys.clone(), self.settings.filters)
        super().inherit(previous)

    @torch.no_grad()
    def meet(self, readers: np.ndarray) -> None:
        """Keep only these readers, so that one who was erased from the logs leaves the table."""
        table = LongTerm(keys := tensor(np.union1d(readers, [0])), self.settings.filters)
        table.table.weight.copy_(self.long_term(keys))
        self.long_term = table

    def encode(self, features: dict[str, Packed]) -> Encodings:
        categories = self.categories(features["categories"].values)
        return {"vector": self.titles(features["tokens"]) + categories}

    def readers(self, articles: Encodings, batch: Batch) -> Tensor:
        assert batch.readers is not None
        start = self.long_term(batch.readers)
        if self.training:
            start = start * (torch.rand_like(start[:, :1]) >= self.settings.masking)
        return last_state(self.gru, batch.history, articles["vector"], start)
