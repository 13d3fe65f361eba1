"""Layers over packed titles, shared by the models."""

from itertools import pairwise

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from newsbase.layers import dropout, linear
from newsbase.tensors import Packed, tensor
from newsbase.training.optimizer import WordTable
from newsrec.features.tokens import Tokens, TokenSettings
from newsrec.kernels.ops import GatherSum
from newsrec.kernels.word_pooling import FusedPooling


class WordVectors(nn.Module):
    """Fixed starting vectors, plus a learned change for the tokens that training meets."""

    start: Tensor
    slot: Tensor

    def __init__(self, tokens: Tokens) -> None:
        super().__init__()
        count, self.width = tokens.vectors.shape
        slot = torch.full((count,), -1)
        slot[tensor(tokens.trained)] = torch.arange(len(tokens.trained))
        self.register_buffer("start", tensor(tokens.vectors), persistent=False)
        self.register_buffer("slot", slot, persistent=False)
        self.change = WordTable(len(tokens.trained), self.width)

    def forward(self, tokens: Tensor) -> Tensor:
        slot = self.slot[tokens]
        change = self.change(slot.clamp(min=0))
        if not self.training:  # every token of a training batch has a slot
            change = change * (slot >= 0)[..., None]
        vectors, device = F.embedding(tokens, self.start).add_(change), tokens.device.type
        if torch.is_autocast_enabled(device):  # now, so that dropout has half the bytes to pass
            return vectors.to(torch.get_autocast_dtype(device))
        return vectors


class WordConvolution(nn.Module):
    """A zero-padded convolution along each title, to be followed by ReLU.

    A convolution is a sum of one product per window position. Titles repeat words, so the products
    are taken once per distinct word, and each token then adds up those of its neighbours.
    """

    def __init__(self, width: int, filters: int, window: int) -> None:
        super().__init__()
        self.window = window
        self.weight = nn.Parameter(torch.empty(window * filters, width))
        self.bias = nn.Parameter(torch.zeros(filters))
        nn.init.normal_(self.weight, std=(2 / (window * (width + filters))) ** 0.5)

    def forward(self, vectors: Tensor, titles: Packed) -> Tensor:
        """Vectors [W, E] of distinct words, and titles of T rows of them -> [T or more, filters].

        W and T are rounded up, so that the matrix library can reuse the kernels that it compiles
        for each shape. The extra words are zero, and also stand for the padding.
        """
        centre, count = (self.window - 1) // 2, len(vectors)
        after, width = self.window - 1 - centre, vectors.shape[1]
        vectors = F.pad(vectors, (0, 16 - width % 16, 0, 256 - count % 256))
        # Each token's sum holds exactly one centre product, which can thus carry the bias. As the
        # weight of a constant input, it needs no pass of its own over the products.
        vectors[:, width] = 1
        bias = F.pad(self.bias, (centre * len(self.bias), after * len(self.bias)))
        weight = F.pad(torch.column_stack([self.weight, bias]), (0, 15 - width % 16))
        products = linear(vectors, weight, None).view(-1, len(self.bias))

        def windows(values: Tensor) -> Tensor:
            return F.pad(values, (centre, after), value=-1).unfold(0, self.window, 1)

        same_title = windows(titles.owner) == titles.owner[:, None]
        words = torch.where(same_title, windows(titles.values), count)
        words = F.pad(words, (0, 0, 0, -len(words) % 512), value=count)
        index = words * self.window + torch.arange(self.window, device=words.device)
        return GatherSum.apply(products, index)


class Attention(nn.Module):
    """The logit qᵀ tanh(V x + v) of each row. Disabled, all are equal: mean pooling."""

    def __init__(self, width: int, size: int, enabled: bool = True) -> None:
        super().__init__()
        self.enabled = enabled
        if enabled:
            self.project = nn.Linear(width, size)
            self.query = nn.Parameter(torch.empty(size).uniform_(-0.1, 0.1))

    def forward(self, x: Tensor) -> Tensor:
        if not self.enabled:
            return x.new_zeros(x.shape[:-1])
        rows = len(x)
        if self.training and x.dim() == 2:  # few distinct shapes, as in WordConvolution
            x = F.pad(x, (0, 0, 0, -rows % 128))
        return (linear(x, self.project.weight, self.project.bias).tanh() @ self.query)[:rows]


def pool_words(titles: Packed, convolved: Tensor, attention: Attention) -> Tensor:
    """Apply ReLU and TANR's Eq. 1 and 2: [T or more, F] -> [N, F]. It overwrites `convolved`."""
    tokens = titles._replace(values=torch.arange(len(titles.owner), device=convolved.device))
    if attention.enabled and convolved.is_cpu and convolved.requires_grad:
        weight, bias = attention.project.weight, attention.project.bias
        return FusedPooling.apply(convolved, weight, bias, attention.query, tokens)
    c = convolved.relu_()
    return tokens.pool(c, tokens.softmax(attention(c)[: len(tokens.owner)])).float()


def distinct_words(titles: Packed) -> tuple[Tensor, Packed]:
    """Return the W distinct tokens, and the titles as positions among them."""
    assert titles.distinct is not None and titles.among_distinct is not None
    return titles.distinct, titles._replace(values=titles.among_distinct)


class TitleSettings(TokenSettings):
    """The settings of a `TitleEncoder`."""

    epochs: int = Field(5, ge=1)
    patience: int = Field(3, ge=1)
    filters: int = Field(400, ge=1, le=4096)
    """The size of news and user vectors."""
    window: int = Field(3, ge=1, le=9)
    attention_size: int = Field(200, ge=1, le=4096)
    dropout: float = Field(0.2, ge=0, lt=1)
    """On word vectors and news vectors."""


class TitleEncoder(nn.Module):
    """TANR's news encoder, for the models that share it: word vectors, a CNN and attention."""

    def __init__(self, tokens: Tokens, settings: TitleSettings) -> None:
        super().__init__()
        self.dropout = settings.dropout
        self.words = WordVectors(tokens)
        self.convolution = WordConvolution(self.words.width, settings.filters, settings.window)
        self.attention = Attention(settings.filters, settings.attention_size)

    def pool(self, vectors: Tensor, texts: Packed) -> Tensor:
        """Vectors [W, E] of distinct words, and N texts of them -> [N, filters]."""
        convolved = self.convolution(dropout(vectors, self.dropout, self.training), texts)
        return dropout(pool_words(texts, convolved, self.attention), self.dropout, self.training)

    def forward(self, titles: Packed) -> Tensor:
        words, titles = distinct_words(titles)
        return self.pool(self.words(words), titles)


def last_state(
    gru: nn.GRU, history: Packed, vectors: Tensor, start: Tensor | None = None
) -> Tensor:
    """Run a GRU over each history's vectors, from `start` or zeros, and return its last state."""
    read = F.embedding(history.padded()[0], vectors.float())
    with torch.autocast(vectors.device.type, enabled=False):
        states = gru(read, None if start is None else start[None].float())[0]
    rows = torch.arange(history.rows, device=states.device)
    return states[rows, (history.lengths - 1).clamp(min=0)]


def by_length(rows: Packed, groups: int) -> list[tuple[Tensor, int]]:
    """Return groups of rows of similar length, and the length to which each is padded."""
    order = rows.lengths.argsort(stable=True)
    if not order.is_cpu:  # reading the lengths would stall a GPU
        return [(order, rows.longest)]
    return [(group, max(int(rows.lengths[group[-1]]), 1)) for group in order.chunk(groups)]


def perceptron(*sizes: int) -> nn.Sequential:
    """Return linear layers of these sizes, with ReLU between them."""
    layers = [each for pair in pairwise(sizes) for each in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def attended(history: Packed, logits: Tensor, vectors: Tensor) -> Tensor:
    """Return each history's vectors as [B, D], weighed by the softmax of their articles' logits."""
    return history.pool(vectors, history.softmax(logits.index_select(0, history.values)))


def mean_of(history: Packed, vectors: Tensor) -> Tensor:
    """Return the mean of each history's vectors as [B, D], with zeros for an empty history."""
    return history.pool(vectors, 1 / history.lengths[history.owner]).float()


def max_of(rows: Packed, values: Tensor) -> Tensor:
    """Return the largest of each row's [T, D] values as [R, D], with zeros for an empty row."""
    index = torch.arange(len(rows.owner), device=values.device)
    return F.embedding_bag(index, values.float(), rows.offsets[:-1], mode="max")
