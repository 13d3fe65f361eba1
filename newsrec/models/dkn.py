"""DKN (Wang et al., 2018): a CNN over words and entities, and attention guided by the candidate.

Departures: there is no channel for an entity's neighbours in the graph; an entity without a
vector learns one; and the score is a dot product, which learns from less data than its network.
"""

from collections.abc import Mapping
from typing import Any

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from newsbase.layers import dropout
from newsbase.tensors import Packed, tensor
from newsrec.models.base import Encodings, RecModel, TrainingArticles
from newsrec.models.batches import Batch
from newsrec.models.cnn import CnnSettings, KimCnn
from newsrec.models.layers import WordVectors, distinct_words


class DknSettings(CnnSettings):
    attention_size: int = Field(32, ge=1, le=4096)


class Dkn(RecModel):
    Settings = DknSettings
    settings: DknSettings
    features = ("linked_tokens",)
    given: Tensor

    def __init__(self, settings: DknSettings, extractors: Mapping[str, Any], topics: int) -> None:
        super().__init__(settings, extractors, topics)
        linked = extractors["linked_tokens"]
        self.words = WordVectors(linked.tokens)
        self.register_buffer("given", tensor(linked.vectors), persistent=False)
        self.entities = nn.Parameter(torch.zeros_like(self.given))
        size = self.given.shape[1]
        self.transform = nn.Linear(size, size, bias=False)
        self.cnn = KimCnn(self.words.width + size, settings.filters)
        self.keys = nn.Linear(self.cnn.width, 2 * settings.attention_size)
        self.attention = nn.Linear(settings.attention_size, 1, bias=False)
        self.newcomer = nn.Parameter(torch.zeros(self.cnn.width))

    def remarks(self, articles: TrainingArticles) -> list[str]:
        titles = articles.features["linked_tokens"]
        share = (titles.like(titles.values[:, 1]).sums() > 0).mean()
        remarks = []
        if share < 0.5:
            remarks.append(f"DKN: entities are missing from {1 - share:.0%} of the titles.")
        if not self.given.any():
            remarks.append("DKN: the logs give no entity_embedding.vec.")
        return remarks

    def encode(self, features: dict[str, Packed]) -> Encodings:
        pairs, titles = distinct_words(features["linked_tokens"])
        words, entities = pairs.unbind(1)
        knowledge = self.given[entities] + F.embedding(entities, self.entities, padding_idx=0)
        channels = torch.cat([self.words(words), self.transform(knowledge).tanh()], 1)
        vector = self.cnn(dropout(channels, self.settings.dropout, self.training), titles)
        # The attention network's first layer splits into a part for each of its two articles.
        as_click, as_candidate = self.keys(vector).float().chunk(2, 1)
        return {"vector": vector, "as_click": as_click, "as_candidate": as_candidate}

    def score(self, articles: Encodings, batch: Batch) -> Tensor:
        (read, clicked), shown = batch.history.padded(), batch.candidates.padded()[0]
        keys = F.embedding(read, articles["as_click"])[:, None]  # [B, 1, H, A]
        queries = F.embedding(shown, articles["as_candidate"])[:, :, None]  # [B, C, 1, A]
        logits = self.attention((keys + queries).relu())[..., 0].float()
        alpha = logits.masked_fill(~clicked[:, None], -1e30).softmax(2) * clicked[:, None]
        readers = alpha @ F.embedding(read, articles["vector"])
        reader = batch.candidates.unpadded(readers + ~clicked[:, :1, None] * self.newcomer)
        candidate = articles["vector"].index_select(0, batch.candidates.values)
        return (reader * candidate).sum(1)
