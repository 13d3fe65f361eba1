"""TANR's Eq. 1 and 2, after the ReLU of its convolution.

This is where a training step meets its largest tensors, one row per token. So on a CPU the
gradient is written out, to make half as many passes over them as autograd does.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from newsbase.layers import linear
from newsbase.tensors import Packed
from newsbase.torch_private import relu_backward_, sigmoid_backward_
from newsrec.kernels.ops import transposed_product


class FusedPooling(torch.autograd.Function):
    """tanh(x) = 2 σ(2x) - 1. The sigmoid is cheaper, and a softmax ignores the constant."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, V: Tensor, v: Tensor, q: Tensor, tokens: Packed) -> Tensor:
        c, count = x.relu_(), len(tokens.owner)  # [T, F]
        h = linear(c, 2 * V, 2 * v).sigmoid_()  # [T, A]
        alpha = tokens.softmax((h @ (2 * q))[:count])
        ctx.save_for_backward(V, q)
        ctx.kept = c.detach(), h, alpha, tokens
        return tokens.pool(c, alpha).float()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (V, q), (c, h, alpha, tokens) = ctx.saved_tensors, ctx.kept
        del ctx.kept
        grad, spare = grad.to(c.dtype).contiguous(), (0, len(c) - len(alpha))
        weighted = alpha * tokens.dots(grad, c)
        means = weighted.new_zeros(tokens.rows).index_add_(0, tokens.owner, weighted)
        d_logits = weighted - alpha * means[tokens.owner]
        d_logits, alpha = (F.pad(t, spare).to(c.dtype) for t in (d_logits, alpha))
        d_q = 2 * (d_logits @ h).float()
        # Each column lacks its factor 4q, which the smaller matrices take on instead.
        s = sigmoid_backward_(d_logits[:, None], h)
        scale = 4 * q[:, None]
        d_V, d_v = scale * transposed_product(s, c), 4 * q * s.sum(0)
        owner = F.pad(tokens.owner, spare)[:, None]
        d_c = F.embedding_bag(owner, grad, mode="sum", per_sample_weights=alpha[:, None])
        if c.dtype == torch.float32:
            d_c += linear(s, (scale * V).T, None)
        else:
            d_c.addmm_(s, (scale * V).to(c.dtype))
        return relu_backward_(d_c, c), d_V, d_v, d_q, None
