"""Clipping gradients, and averaging them over CPU workers without the rows that none touched.

A step reads a few thousand rows of a word table. All-reducing the whole table would cost more than
the step itself. GPUs use DistributedDataParallel instead: finding the rows would stall them.
"""

from collections.abc import Iterable

import torch
import torch.distributed as dist
from torch import Tensor

TABLE_ROWS = 2048
"""A matrix with this many rows is treated as a table."""


def clip(parameters: Iterable[Tensor], longest: float) -> None:
    """Scale the gradients down to a length. torch's own function takes no sparse ones."""
    dense = []
    for parameter in parameters:
        if (gradient := parameter.grad) is not None and gradient.is_sparse:
            parameter.grad = gradient.coalesce()
            dense.append(parameter.grad.values())
        elif gradient is not None:
            dense.append(gradient)
    factor = (longest / (torch.nn.utils.get_total_norm(dense) + 1e-6)).clamp(max=1)
    for values in dense:
        values.mul_(factor)


def average(parameters: Iterable[Tensor]) -> int:
    """Leave the mean over all workers in each gradient. Returns the bytes that were reduced."""
    small: list[Tensor] = []
    reduced = 0
    for parameter in parameters:
        gradient = torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
        if gradient.is_sparse:
            gradient = _mean(gradient.coalesce())
            reduced += gradient.indices().nbytes + gradient.values().nbytes
        elif gradient.dim() == 2 and len(gradient) >= TABLE_ROWS:
            touched = _mean(torch.linalg.vector_norm(gradient, dim=1))
            rows = touched.nonzero()[:, 0]
            means = _mean(gradient.index_select(0, rows))
            gradient.index_copy_(0, rows, means)
            reduced += touched.nbytes + means.nbytes
        else:
            small.append(gradient)
        parameter.grad = gradient
    means = _mean(torch.cat([gradient.flatten() for gradient in small]))
    for gradient, mean in zip(small, means.split([each.numel() for each in small]), strict=True):
        gradient.copy_(mean.view_as(gradient))
    return reduced + means.nbytes


def _mean(tensor: Tensor) -> Tensor:
    dist.all_reduce(tensor)
    return tensor.div_(dist.get_world_size())
