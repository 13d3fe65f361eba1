"""What a recommender model has to provide, and what it may."""

from collections.abc import Mapping
from enum import IntEnum
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from newsbase.ragged import Ragged
from newsbase.tensors import Packed
from newsrec.data.schema import NO_TOPIC
from newsrec.models.batches import Batch, TrainingBatch
from newsrec.settings import RecSettings

Encodings = dict[str, Tensor]
"""Tensors with one row per article."""


class TrainingArticles(NamedTuple):
    features: dict[str, Ragged]
    topics: np.ndarray
    reads: np.ndarray
    """How often each article occurs in the histories."""

    @property
    def read_shares(self) -> np.ndarray:
        """Each article's share of the reads. With few reads, all articles have about the same."""
        reads = self.reads + 100 / len(self.reads)
        return (reads / reads.sum()).astype(np.float32)


class Question(IntEnum):
    """What a score is to answer."""

    SHOWN = 0
    """Which of the shown articles will be clicked?"""
    CATALOGUE = 1
    """Which article of the whole catalogue will be read next?"""


class ScoreParts(NamedTuple):
    """Terms that add up to the scores of C candidates."""

    clicks: Tensor  # [C, longest history]
    others: dict[str, Tensor]  # each [C]


class RecModel(nn.Module):
    """A recommender model. It must implement `encode` and `score`; the rest is optional."""

    Settings: ClassVar[type[RecSettings]] = RecSettings
    features: ClassVar[tuple[str, ...]] = ()
    """The names, in `newsrec.features.EXTRACTORS`, of the features that `encode` is given."""
    story_encoding: ClassVar[str | None] = None
    """The name of a unit-length encoding in which two reports of one story lie close."""
    candidates_per_call: ClassVar[int] = 2048
    """The most candidates per call of `score`. Raise it if a candidate needs little memory."""
    knows_readers: ClassVar[bool] = False
    """Whether it learns something about each reader, and so needs `Batch.readers`."""

    def __init__(self, settings: Any, extractors: Mapping[str, Any], topics: int) -> None:
        super().__init__()
        self.settings = settings

    @torch.no_grad()
    def inherit(self, previous: "RecModel") -> None:
        """Copy the old weights into a corner of the new: new words and topics are numbered last."""
        new = self.state_dict()
        for name, old in previous.state_dict().items():
            new[name][tuple(map(slice, old.shape))] = old

    def fit(self, articles: TrainingArticles) -> None:
        """Learn what needs no gradient loop. The weights may be those of an earlier model."""

    def meet(self, readers: np.ndarray) -> None:
        """If it `knows_readers`, make room for the `reader_keys` that training will bring."""

    def encode(self, features: dict[str, Packed]) -> Encodings:
        """Return named tensors with one row for each article."""
        raise NotImplementedError

    def score(self, articles: Encodings, batch: Batch) -> Tensor:
        """Return the [C] scores. An impression's must not depend on the rest of the batch."""
        raise NotImplementedError

    def loss(self, articles: Encodings, batch: TrainingBatch) -> Tensor:
        return click_loss(self.score(articles, batch.impressions), batch)

    def forward(self, batch: TrainingBatch) -> Tensor:
        return self.loss(self.encode(batch.features), batch)

    def remarks(self, articles: TrainingArticles) -> list[str]:
        """Return what reports should say about how this training data suits the model."""
        return []

    def topic_logits(self, articles: Encodings) -> Tensor | None:
        """Return [N, topics], or None if the model predicts no topics."""
        return None

    def parts(self, articles: Encodings, batch: Batch) -> ScoreParts | None:
        """Return the scores term by term, or None if the model gives no reasons."""
        return None


class SignalModel(RecModel):
    """A model whose score is a function of named signals. It has `combine` in place of `score`."""

    focus: float = 0.0
    """How much more a click weighs in the signal `attention`, for being similar."""

    @property
    def signals(self) -> list[str]:
        """The names, in `signals.definitions.SIGNALS`, of the signals that `combine` is given."""
        raise NotImplementedError

    def combine(self, signals: Tensor, question: Question) -> Tensor:
        """Return [C] scores for [C, signals]. Signals of 0 must give a score of 0."""
        raise NotImplementedError

    def stages(self, signals: Tensor, question: Question) -> list[Tensor]:
        """Return the scores without and then with any network, for validation to choose from."""
        return [self.combine(signals, question)]


class TwoTower(RecModel):
    """A model whose score is the reader's vector times the candidate's encoding `vector`."""

    newcomer: Tensor
    """A parameter: the vector of a reader with no history."""

    def readers(self, articles: Encodings, batch: Batch) -> Tensor:
        """Return [B, D] reader vectors. An empty history's is ignored, but must be finite."""
        raise NotImplementedError

    def queries(self, articles: Encodings, batch: Batch) -> Tensor:
        """Return [B, D] vectors whose products with the encoding `vector` are the scores."""
        is_new = (batch.history.lengths == 0)[:, None]
        return torch.where(is_new, self.newcomer.detach(), self.readers(articles, batch).float())

    def score(self, articles: Encodings, batch: Batch) -> Tensor:
        return batch.candidates.dots(self.queries(articles, batch), articles["vector"])

    def loss(self, articles: Encodings, batch: TrainingBatch) -> Tensor:
        return super().loss(articles, batch) + newcomer_loss(self.newcomer, articles, batch)


def click_loss(scores: Tensor, batch: TrainingBatch) -> Tensor:
    """Return the mean of TANR's Eq. 5 and 6. The click is the first of a row's 1 + K candidates."""
    return -scores.float().view(batch.impressions.history.rows, -1).log_softmax(1)[:, 0].mean()


def newcomer_loss(newcomer: Tensor, articles: Encodings, batch: TrainingBatch) -> Tensor:
    """Return 0, with a gradient by which the newcomer, and nothing else, learns from all clicks."""
    shown = articles["vector"].detach()[batch.impressions.candidates.values]
    loss = click_loss(shown @ newcomer, batch)
    return loss - loss.detach()


def topic_loss(logits: Tensor, topics: Tensor) -> Tensor:
    """Return TANR's Eq. 8, as a mean over the articles that have a topic, or 0 if none has."""
    total = F.cross_entropy(logits.float(), topics, ignore_index=NO_TOPIC, reduction="sum")
    return total / (topics != NO_TOPIC).sum().clamp(min=1)
