"""The text side of `tanr-live`: a headline as vectors. It is fitted without clicks."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from newsbase.tensors import tensor
from newsrec.data.schema import NO_TOPIC
from newsrec.features.hashed_terms import TAG_VOCABULARY, VOCABULARY
from newsrec.models.base import Encodings, TrainingArticles, topic_loss

DIRECTIONS = 64
"""The size of the encoding `coarse`."""


def _idf(hashes: np.ndarray, vocabulary: int) -> Tensor:
    holders = np.bincount(hashes.ravel(), None, vocabulary)
    return tensor(np.log((len(hashes) + 2) / (holders + 1)).astype(np.float32))


def _weighted(hashes: Tensor, idf: Tensor) -> Tensor:
    """Pair each hash with its weight, in rows of unit length. The filler 0 weighs nothing."""
    return torch.stack([hashes.float(), F.normalize(idf[hashes] * (hashes > 0))], 2)


class HeadlineEncoder(nn.Module):
    """Joins a sentence vector to its predicted topics, centred on what readers usually read.

    Without centring, whatever resembles the average click would suit every reader.
    """

    topic_weights: Tensor
    topic_bias: Tensor
    topic_scale: Tensor
    """The length of the topic part, beside a sentence part of length 1."""
    centre: Tensor
    mixing: Tensor
    """A linear change to the sentence part. Only a model of the first release has learned one."""
    directions: Tensor
    """The principal components of what readers read."""
    idf: Tensor
    tag_idf: Tensor

    def __init__(self, width: int, topics: int, topic_weight: float) -> None:
        super().__init__()
        self.topics = topics = topics if topic_weight else 0
        self.register_buffer("topic_weights", torch.zeros(topics, width))
        self.register_buffer("topic_bias", torch.zeros(topics))
        self.register_buffer("topic_scale", torch.tensor(topic_weight**0.5))
        self.register_buffer("centre", torch.zeros(width + topics))
        self.register_buffer("mixing", torch.eye(width))
        self.register_buffer("directions", torch.zeros(width + topics, DIRECTIONS))
        self.register_buffer("idf", torch.zeros(VOCABULARY))
        self.register_buffer("tag_idf", torch.zeros(TAG_VOCABULARY))

    def _fit_topics(self, sentences: Tensor, topics: Tensor) -> None:
        earlier = self.topic_weights.clone()
        weights, bias = (each.clone().requires_grad_() for each in (earlier, self.topic_bias))
        optimizer = torch.optim.LBFGS([weights, bias], max_iter=80, line_search_fn="strong_wolfe")
        prior = 25 / max(int((topics != NO_TOPIC).sum()), 1000)

        def closure() -> Tensor:
            optimizer.zero_grad()
            loss = topic_loss(F.linear(10 * sentences, weights, bias), topics)
            loss = loss + prior * (weights - earlier).square().sum()
            loss.backward()
            return loss

        optimizer.step(closure)
        self.topic_weights, self.topic_bias = weights.detach(), bias.detach()

    def fit(self, articles: TrainingArticles) -> None:
        """Learn topics and rare words from all articles, and the rest from those that are read."""
        sentences = tensor(articles.features["sentence"].values)
        if self.topics:
            self._fit_topics(sentences, tensor(articles.topics))
        shares = tensor(articles.read_shares)
        mean = shares @ torch.cat([sentences, self._topics(sentences)[1]], 1)
        self.centre = mean * len(shares) / (len(shares) + 10)  # the mean of a few says little
        vectors = self._vectors(sentences)[0]
        directions = torch.linalg.eigh((vectors.T * shares) @ vectors)[1].flip(1)[:, :DIRECTIONS]
        self.directions = F.pad(directions, (0, DIRECTIONS - directions.shape[1]))
        self.idf = _idf(articles.features["hashed_terms"].values, VOCABULARY)
        self.tag_idf = _idf(articles.features["hashed_tags"].values, TAG_VOCABULARY)

    def _topics(self, sentences: Tensor) -> tuple[Tensor, Tensor]:
        """Return the topic logits, and the roots of the probabilities, which have unit length."""
        logits = F.linear(10 * sentences, self.topic_weights, self.topic_bias)
        return logits, (logits.log_softmax(1) / 2).exp()

    def _vectors(self, sentences: Tensor) -> tuple[Tensor, Tensor]:
        logits, topic = self._topics(sentences)
        width = sentences.shape[1]
        text = F.normalize(sentences - self.centre[:width]) @ self.mixing
        topic = self.topic_scale * (topic - self.centre[width:])
        return F.normalize(torch.cat([text, topic], 1)), logits

    def forward(self, sentences: Tensor, terms: Tensor, tags: Tensor) -> Encodings:
        vectors, logits = self._vectors(sentences)
        return {
            "vector": vectors,
            "coarse": vectors @ self.directions,
            "topics": logits,
            "terms": _weighted(terms, self.idf),
            "tags": _weighted(tags, self.tag_idf),
        }
