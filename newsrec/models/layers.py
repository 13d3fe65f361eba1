"""Layers over packed titles, shared by the models."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from newsbase.optimizer import WordTable
from newsbase.tensors import Packed, tensor
from newsrec.features.tokens import Tokens


def dropout(x: Tensor, rate: float, training: bool) -> Tensor:
    """Like F.dropout, with the rate rounded to 1/256. Drawing 8 bytes at once is much faster."""
    if not training or not rate:
        return x
    cut = min(round(rate * 256), 255)
    noise = torch.empty(-(-x.numel() // 8), dtype=torch.int64, device=x.device)
    kept = noise.random_(-(2**63), None).view(torch.uint8)[: x.numel()].view(x.shape) >= cut
    return x * kept.to(x.dtype).mul_(256 / (256 - cut))


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """F.linear. In fp32 on a CPU, torch gives products to MKL but convolutions to oneDNN, which
    is twice as fast on AMD's processors. So a large product is put as a 1 × 1 convolution.
    """
    if x.dim() != 2 or len(x) < 1024 or not x.is_cpu or torch.is_autocast_enabled("cpu"):
        return F.linear(x, weight, bias)
    image = x.reshape(1, -1, 1, x.shape[1]).permute(0, 3, 1, 2)
    return F.conv2d(image, weight[:, :, None, None], bias).permute(0, 2, 3, 1).reshape(len(x), -1)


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


class _GatherSum(torch.autograd.Function):
    """out[t] = Σ_k table[index[t, k]]. The gradient is the same kind of sum, the other way."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, index: Tensor) -> Tensor:
        ctx.save_for_backward(index)
        ctx.rows = len(table)
        return F.embedding_bag(index, table, mode="sum")

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        (index,) = ctx.saved_tensors
        rows, order = index.flatten().int().sort(stable=True)
        starts = torch.searchsorted(
            rows, torch.arange(ctx.rows, dtype=rows.dtype, device=rows.device)
        )
        return F.embedding_bag(order // index.shape[1], grad.contiguous(), starts, mode="sum"), None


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
        return _GatherSum.apply(products, index)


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


def distinct_words(titles: Packed) -> tuple[Tensor, Packed]:
    """The W distinct tokens, and the titles as positions among them."""
    assert titles.distinct is not None and titles.among_distinct is not None
    return titles.distinct, titles._replace(values=titles.among_distinct)


def perceptron(*sizes: int) -> nn.Sequential:
    """Linear layers with ReLU between them."""
    layers = [each for pair in pairwise(sizes) for each in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def mean_of(history: Packed, vectors: Tensor) -> Tensor:
    """[B, D]; zeros for an empty history."""
    return history.pool(vectors, 1 / history.lengths[history.owner]).float()


def max_of(rows: Packed, values: Tensor) -> Tensor:
    """[T, D] -> [R, D]: the largest of each row's values; 0 for an empty row."""
    index = torch.arange(len(rows.owner), device=values.device)
    return F.embedding_bag(index, values.float(), rows.offsets[:-1], mode="max")
