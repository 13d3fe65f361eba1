"""NAML (Wu et al., IJCAI 2019): attention over the views title, abstract, topic and subtopic.

Departures: the abstract stands for the body, as in MIND's own benchmark. Title and abstract share
one CNN and its attention, and a learned vector tells their words apart. Topics are hashed, so that
a new one needs no change. A view that an article lacks gets no attention.
"""

from collections.abc import Mapping
from typing import Any

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from newsbase.tensors import Packed
from newsrec.features.fields import CATEGORIES, FieldSettings
from newsrec.models.base import Encodings, TwoTower
from newsrec.models.batches import Batch
from newsrec.models.layers import Attention, TitleEncoder, TitleSettings, attended, distinct_words


class NamlSettings(TitleSettings, FieldSettings):
    category_size: int = Field(100, ge=1, le=4096)


def _by_view(texts: Packed, is_abstract: Tensor) -> Packed:
    """Divide each article's row into two: its title's tokens, and its abstract's."""
    owner = 2 * texts.owner + is_abstract
    lengths = owner.new_zeros(2 * texts.rows).index_add(0, owner, torch.ones_like(owner))
    return texts._replace(owner=owner, offsets=F.pad(lengths.cumsum(0), (1, 0)))


class Naml(TwoTower):
    Settings = NamlSettings
    features = ("field_tokens", "categories")
    candidates_per_call = 1 << 16

    def __init__(self, settings: NamlSettings, extractors: Mapping[str, Any], topics: int) -> None:
        super().__init__(settings, extractors, topics)
        self.texts = TitleEncoder(extractors["field_tokens"].tokens, settings)
        self.in_abstract = nn.Parameter(torch.zeros(self.texts.words.width))
        self.categories = nn.Embedding(CATEGORIES, settings.category_size)
        nn.init.normal_(self.categories.weight, std=0.1)
        self.category_layer = nn.Linear(settings.category_size, settings.filters)
        self.view_attention = Attention(settings.filters, settings.attention_size)
        self.news_attention = Attention(settings.filters, settings.attention_size)
        self.newcomer = nn.Parameter(torch.zeros(settings.filters))

    def encode(self, features: dict[str, Packed]) -> Encodings:
        pairs, texts = distinct_words(features["field_tokens"])
        words = self.texts.words(pairs[:, 0])
        words = words + (pairs[:, 1:] * self.in_abstract).to(words.dtype)
        texts = _by_view(texts, features["field_tokens"].values[:, 1])
        categories = features["categories"].values  # [N, 2]
        of_texts = self.texts.pool(words, texts).unflatten(0, (-1, 2))
        of_categories = self.category_layer(self.categories(categories).flatten(0, 1)).relu()
        views = torch.cat([of_texts, of_categories.view_as(of_texts)], 1)  # [N, 4, F]
        is_present = torch.cat([texts.lengths.view(-1, 2), categories], 1) > 0
        logits = self.view_attention(views.flatten(0, 1)).view(-1, 4).float()
        vectors = (logits.masked_fill(~is_present, -torch.inf).softmax(1)[..., None] * views).sum(1)
        return {"vector": vectors, "attention": self.news_attention(vectors)}

    def readers(self, articles: Encodings, batch: Batch) -> Tensor:
        return attended(batch.history, articles["attention"], articles["vector"])
