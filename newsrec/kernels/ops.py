"""Equivalents of torch's own operations that are faster on a CPU."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.grad import conv2d_weight


def transposed_product(a: Tensor, b: Tensor) -> Tensor:
    """Return aᵀ b in fp32, as a convolution where that is faster: see `layers.linear`."""
    if a.dtype != torch.float32:
        return (a.T @ b).float()
    x, y = (each.view(1, len(each), 1, -1).permute(0, 3, 1, 2) for each in (b, a))
    return conv2d_weight(x, (a.shape[1], b.shape[1], 1, 1), y).flatten(1)


class GatherSum(torch.autograd.Function):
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
