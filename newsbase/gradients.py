"""Averaging gradients over CPU workers, without sending the rows of tables that no worker touched.

A step reads a few thousand rows of a word table. All-reducing the whole table would cost more than
the step itself. GPUs use DistributedDataParallel instead: finding the rows would stall them.
"""

from collections.abc import Iterable

import torch
import torch.distributed as dist
from torch import Tensor

TABLE_ROWS = 2048
"""A matrix with this many rows is treated as a table."""


def average(parameters: Iterable[Tensor]) -> int:
    """Leave the mean over all workers in each gradient. Returns the bytes that were reduced."""
    tables: list[Tensor] = []
    dense: list[Tensor] = []
    for parameter in parameters:
        if parameter.grad is None:
            parameter.grad = torch.zeros_like(parameter)
        is_table = parameter.dim() == 2 and len(parameter) >= TABLE_ROWS
        (tables if is_table else dense).append(parameter.grad)
    rows: list[Tensor] = []
    if tables:
        touched = torch.cat([torch.linalg.vector_norm(table, dim=1) for table in tables])
        dist.all_reduce(touched)
        rows = [each.nonzero()[:, 0] for each in touched.split(list(map(len, tables)))]
    parts = [table.index_select(0, some) for table, some in zip(tables, rows, strict=True)] + dense
    total = torch.cat([part.flatten() for part in parts])
    dist.all_reduce(total)
    means = total.div_(dist.get_world_size()).split([part.numel() for part in parts])
    for table, some, mean in zip(tables, rows, means, strict=False):
        table.index_copy_(0, some, mean.view(len(some), table.shape[1]))
    for gradient, mean in zip(dense, means[len(tables) :], strict=True):
        gradient.copy_(mean.view_as(gradient))
    return total.nbytes + 4 * sum(map(len, tables))
