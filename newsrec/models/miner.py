"""MINER (Li et al., Findings of ACL 2022): several interests per reader, by poly attention.

Departures: titles are read by TANR's CNN and not by BERT. The category-aware attention raises the
clicks of the candidate's own topic, and not those of topics with similar names. A reader with no
history gets a learned vector.

B readers have H clicks and K interests each, and are scored on S candidates each.
"""

from collections.abc import Mapping
from typing import Any

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from newsbase.tensors import Packed
from newsrec.models.base import Encodings, RecModel, click_loss, newcomer_loss
from newsrec.models.batches import Batch, TrainingBatch
from newsrec.models.layers import TitleEncoder, TitleSettings


class MinerSettings(TitleSettings):
    interests: int = Field(32, ge=1, le=256)
    """K: the number of context codes."""
    disagreement: float = Field(0.8, ge=0)
    """β: the weight of the loss that keeps a reader's interests apart."""


class Miner(RecModel):
    Settings = MinerSettings
    settings: MinerSettings
    features = ("tokens", "categories")

    def __init__(self, settings: MinerSettings, extractors: Mapping[str, Any], topics: int) -> None:
        super().__init__(settings, extractors, topics)
        width, size = settings.filters, settings.attention_size
        self.titles = TitleEncoder(extractors["tokens"], settings)
        codes = nn.Linear(size, settings.interests, bias=False)
        self.poly_attention = nn.Sequential(nn.Linear(width, size, bias=False), nn.Tanh(), codes)
        self.same_topic = nn.Parameter(torch.ones(()))
        self.target = nn.Linear(width, width, bias=False)
        self.newcomer = nn.Parameter(torch.zeros(width))

    def encode(self, features: dict[str, Packed]) -> Encodings:
        vectors = self.titles(features["tokens"])
        with torch.autocast("cpu", enabled=False):  # bf16 would compile a kernel for each N
            return {
                "vector": vectors,
                "codes": self.poly_attention(vectors).float(),  # [N, K]
                "target": F.gelu(self.target(vectors)).float(),
                "topic": features["categories"].values[:, 0].float(),
            }

    def _logits(self, articles: Encodings, history: Packed) -> tuple[Tensor, Tensor]:
        """Return the clicks as [B, H], and each interest's logits for them as [B, K, H]."""
        read, mask = history.padded()
        return read, F.embedding(read, articles["codes"]).masked_fill(~mask[..., None], -1e4).mT

    def score(self, articles: Encodings, batch: Batch) -> Tensor:
        read, logits = self._logits(articles, batch.history)
        shown, topics = batch.candidates.padded()[0], articles["topic"]
        clicks, candidates = (F.embedding(each, articles["vector"]) for each in (read, shown))
        is_same = (topics[shown][..., None] == topics[read][:, None]) & (topics[read] > 0)[:, None]
        with torch.autocast(read.device.type, enabled=False):
            # An interest is a weighted mean of clicks, so its products are that mean of theirs.
            weights, boosts = logits.softmax(2).mT, (self.same_topic * is_same).exp()  # [B, S, H]
            matches, relevance = (
                (boosts * (each @ clicks.mT)) @ weights / (boosts @ weights)  # [B, S, K]
                for each in (candidates, F.embedding(shown, articles["target"]))
            )
            scores = (relevance.softmax(2) * matches).sum(2)
            for_newcomers = candidates @ self.newcomer.detach()
        is_new = (batch.history.lengths == 0)[:, None]
        return batch.candidates.unpadded(torch.where(is_new, for_newcomers, scores))

    def loss(self, articles: Encodings, batch: TrainingBatch) -> Tensor:
        history = batch.impressions.history
        read, logits = self._logits(articles, history)
        with torch.autocast(read.device.type, enabled=False):
            interests = logits.softmax(2) @ F.embedding(read, articles["vector"])  # [B, K, F]
        # The mean cosine of all pairs is the squared length of the mean unit vector.
        agreement = F.normalize(interests, dim=2).mean(1).square().sum(1) * (history.lengths > 0)
        loss = click_loss(self.score(articles, batch.impressions), batch)
        loss = loss + newcomer_loss(self.newcomer, articles, batch)
        return loss + self.settings.disagreement * agreement.mean()
