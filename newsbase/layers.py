"""Dropout and linear layers that are faster on a CPU than torch's own."""

import torch
from torch import Tensor
from torch.nn import functional as F


def dropout(x: Tensor, rate: float, training: bool) -> Tensor:
    """Apply F.dropout with the rate rounded to 1/256, which lets it draw 8 bytes at once."""
    if not training or not rate:
        return x
    cut = min(round(rate * 256), 255)
    noise = torch.empty(-(-x.numel() // 8), dtype=torch.int64, device=x.device)
    kept = noise.random_(-(2**63), None).view(torch.uint8)[: x.numel()].view(x.shape) >= cut
    return x * kept.to(x.dtype).mul_(256 / (256 - cut))


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Apply F.linear, as a 1 × 1 convolution if the product is large and in fp32 on a CPU.

    Torch gives products to MKL but convolutions to oneDNN, which is twice as fast on AMD's
    processors.
    """
    if x.dim() != 2 or len(x) < 1024 or not x.is_cpu or torch.is_autocast_enabled("cpu"):
        return F.linear(x, weight, bias)
    image = x.reshape(1, -1, 1, x.shape[1]).permute(0, 3, 1, 2)
    return F.conv2d(image, weight[:, :, None, None], bias).permute(0, 2, 3, 1).reshape(len(x), -1)
