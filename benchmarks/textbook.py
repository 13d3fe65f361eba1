"""TANR as it is usually written: every title and history padded, every title encoded every time.

It is the baseline for speed, and the tests' oracle for the fast model's scores and gradients.
"""

import copy
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from benchmarks.tasks import plain_rate
from newsbase.devices import CPU
from newsbase.ragged import Ragged
from newsbase.text.sentence_network import Tokens
from newsrec.models.batches import TrainingBatch
from newsrec.models.tanr import Tanr
from newsrec.models.tanr_plm import TanrPlm

PAD = -1


class Pooling(nn.Module):
    def __init__(self, width: int, size: int) -> None:
        super().__init__()
        self.project = nn.Linear(width, size)
        self.query = nn.Parameter(torch.empty(size).uniform_(-0.1, 0.1))

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        logits = (self.project(x).tanh() @ self.query).masked_fill(~mask, -1e30)
        return ((logits.softmax(-1) * mask)[..., None] * x).sum(-2)


class Textbook(nn.Module):
    def __init__(
        self, words: int, width: int, filters: int, attention: int, topics: int, dropout: float
    ) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words, width)
        self.convolution = nn.Conv1d(width, filters, 3, padding=1)
        self.word_attention = Pooling(filters, attention)
        self.news_attention = Pooling(filters, attention)
        self.topic_predictor = nn.Linear(filters, topics)
        self.dropout = nn.Dropout(dropout)

    def news(self, titles: Tensor) -> Tensor:
        """[B, articles, words] -> [B, articles, filters]"""
        tokens = titles.flatten(0, 1)
        mask = tokens != PAD
        e = self.dropout(self.embedding(tokens.clamp(min=0))) * mask[..., None]
        c = self.convolution(e.mT).mT.relu()
        return self.dropout(self.word_attention(c, mask)).unflatten(0, titles.shape[:2])

    def forward(self, history: Tensor, candidates: Tensor) -> tuple[Tensor, Tensor]:
        """Scores [B, 1 + K], and topic logits for the history and then the candidates."""
        read, shown = self.news(history), self.news(candidates)
        user = self.news_attention(read, history[..., 0] != PAD)
        return (shown @ user[..., None])[..., 0], self.topic_predictor(torch.cat([read, shown], 1))


class TextbookPlm(Textbook):
    """The same around a copy of a `tanr-plm`'s transformer, with the same layers frozen."""

    def __init__(self, ours: TanrPlm, topics: int) -> None:
        super().__init__(1, 1, len(ours.centre), 200, topics, 0)
        self.network = copy.deepcopy(ours.network)

    def news(self, titles: Tensor) -> Tensor:
        tokens = titles.flatten(0, 1)
        mask = (tokens != PAD).index_fill(1, tokens.new_zeros(1), True)
        return self.network(Tokens(tokens.clamp(min=0), mask)).unflatten(0, titles.shape[:2])


def padded(batch: TrainingBatch, history: int, words: int) -> tuple[Tensor, Tensor, Tensor]:
    """The same batch as [B, history, words], [B, 1 + K, words], and the topics of both."""

    def matrix(values: Tensor, offsets: Tensor, width: int) -> Tensor:
        rows = Ragged(values.numpy(), offsets.numpy()).padded(PAD)
        return torch.tensor(np.pad(rows, [(0, 0), (0, width - rows.shape[1])], constant_values=PAD))

    # Row -1 of each table is the article that pads a history.
    (tokens,) = batch.features.values()
    titles = torch.cat([matrix(*tokens[:2], words), torch.full((1, words), PAD)])
    topics = torch.cat([batch.topics, torch.tensor([PAD])])
    read = matrix(*batch.impressions.history[:2], history)
    shown = batch.impressions.candidates.values.view(len(read), -1)
    return titles[read], titles[shown], topics[torch.cat([read, shown], 1)]


def _loss(model: Textbook, device: torch.device, batch: Sequence[Tensor]) -> Tensor:
    history, candidates, topics = (each.to(device) for each in batch)
    scores, logits = model(history, candidates)
    topic_loss = F.cross_entropy(logits.flatten(0, 1), topics.flatten(), ignore_index=PAD)
    return -scores.log_softmax(1)[:, 0].mean() + 0.2 * topic_loss


def textbook_rate(
    ours: Tanr | TanrPlm, batches: Sequence[TrainingBatch], device: torch.device = CPU
) -> float:
    """Return the samples a second of the textbook version of a model, on the same batches."""
    topics = ours.topic_predictor.out_features
    if isinstance(ours, TanrPlm):
        model = TextbookPlm(ours, topics)
    else:
        model = Textbook(*ours.words.start.shape, ours.settings.filters, 200, topics, 0.2)
    words = max(feature.longest for batch in batches for feature in batch.features.values())
    whole = [padded(batch, ours.settings.history, words) for batch in batches]
    return len(whole[0][0]) * plain_rate(model.to(device), whole, partial(_loss, model, device))
