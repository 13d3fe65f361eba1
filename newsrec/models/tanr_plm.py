"""TANR with a fine-tuned pretrained transformer as its news encoder (Wu et al., SIGIR 2021).

Departures: a title is pooled as its encoder was trained to pool, and not by attention. Its vector
is centred on what readers usually read and has a fixed length, so that the untrained model already
ranks by similarity. The topic task is TANR's. The transformer has no dropout.
"""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from newsbase.ragged import Ragged
from newsbase.tensors import Packed
from newsbase.text.sentence_network import SentenceNetwork, Tokens
from newsrec.features.sentences import SentenceSettings
from newsrec.models.base import Encodings, TrainingArticles
from newsrec.models.layers import Attention, by_length
from newsrec.models.tanr import TopicAware

LENGTH = 4.0
"""The length of a news vector. Its square turns a cosine into a logit."""
CENTRED_ON = 1_000
GROUPS = 8


class TanrPlmSettings(SentenceSettings):
    epochs: int = Field(2, ge=1)
    warm_up: float = Field(0.1, ge=0)
    clip: float = Field(1.0, ge=0)
    learning_rate_decay: float = Field(0.5, gt=0, le=1)
    encoder_rate: float = Field(5e-5, gt=0)
    """The transformer's step size, where `learning_rate` is that of the layers above it."""
    tuned_layers: int = Field(2, ge=0)
    """How many of the transformer's top layers are trained. The others are frozen."""
    attention_size: int = Field(200, ge=1, le=4096)
    topic_weight: float = Field(0.2, ge=0)
    """λ: the weight of the topic loss."""

    runs_per_gpu: ClassVar[int] = 1


class TanrPlm(TopicAware):
    Settings = TanrPlmSettings
    settings: TanrPlmSettings
    features = ("encoder_inputs",)
    centre: Tensor

    def __init__(
        self, settings: TanrPlmSettings, extractors: Mapping[str, Any], topics: int
    ) -> None:
        super().__init__(settings, extractors, topics)
        encoder = extractors["encoder_inputs"].encoder
        self.network = SentenceNetwork(encoder.files)
        self.network.tune_only(settings.tuned_layers)
        self.network.rate_share = settings.encoder_rate / settings.learning_rate  # type: ignore[assignment]
        self.register_buffer("centre", torch.zeros(encoder.width))
        self.news_attention = Attention(encoder.width, settings.attention_size)
        has_topics = topics and settings.topic_weight
        self.topic_predictor = nn.Linear(encoder.width, topics) if has_topics else None
        self.newcomer = nn.Parameter(torch.zeros(encoder.width))

    def fit(self, articles: TrainingArticles) -> None:
        shares = articles.read_shares.astype(float)
        rows = np.random.default_rng(0).choice(len(shares), CENTRED_ON, p=shares / shares.sum())
        if not self.centre.any():  # a continued model has learned around its own
            self.centre = self.network.encode(articles.features["encoder_inputs"].take(rows)).mean(
                0
            )

    def _sentences(self, titles: Packed) -> Tensor:
        if not self.training:
            return self.network.encode(
                Ragged(titles.values.cpu().numpy(), titles.offsets.cpu().numpy())
            )
        (ids, mask), groups = titles.padded(), by_length(titles, GROUPS)
        parts = [self.network(Tokens(ids[rows, :size], mask[rows, :size])) for rows, size in groups]
        return torch.cat(parts).index_select(0, torch.cat([rows for rows, _ in groups]).argsort())

    def encode(self, features: dict[str, Packed]) -> Encodings:
        sentences = self._sentences(features["encoder_inputs"])
        vectors = LENGTH * F.normalize(sentences - self.centre)
        return {"vector": vectors, "attention": self.news_attention(vectors)}
