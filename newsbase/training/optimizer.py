"""Adam, at a cost that follows the rows of a word table that a step reads, and not its size."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

DECAY, EPSILON = 0.999, 1e-8


class RowwiseAdam(torch.optim.Optimizer):
    """One second moment for each row, and no momentum.

    Adam spreads each gradient over the following steps, and so must visit every row every time.
    Here a row moves about as far, but at once. Sparse and dense gradients give the same update.
    """

    def __init__(self, tables: Iterable[Tensor], lr: float = 1e-3) -> None:
        super().__init__([{"params": list(tables)}], {"lr": lr})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for table in group["params"]:
            state = self.state[table]
            if not state:
                state.update(steps=0, moment=table.new_zeros(len(table)))
            state["steps"] += 1
            rows, values = _rows_of(table.grad)
            squares = torch.linalg.vector_norm(values, dim=1).square() / table.shape[1]
            moment = state["moment"].mul_(DECAY).index_add_(0, rows, squares, alpha=1 - DECAY)
            spread = (moment[rows] / (1 - DECAY ** state["steps"])).sqrt() + EPSILON
            table.index_add_(0, rows, values * (-group["lr"] / spread)[:, None])


def _rows_of(gradient: Tensor) -> tuple[Tensor, Tensor]:
    if not gradient.is_sparse:
        return torch.arange(len(gradient), device=gradient.device), gradient
    summed = gradient.coalesce()
    return summed.indices()[0], summed.values()


class WordTable(nn.Embedding):
    """Word vectors that RowwiseAdam trains. They start at zero."""

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.weight)

    def forward(self, input: Tensor) -> Tensor:
        # NCCL cannot reduce a sparse gradient, and summing its rows would stall a GPU.
        return nn.functional.embedding(input, self.weight, sparse=self.weight.is_cpu)


def optimizers_for(model: nn.Module, weight_decay: float = 0.0) -> list[torch.optim.Optimizer]:
    """Return the optimizers. A part with a `rate_share` learns at that share of the step size."""
    tables = {each.weight: None for each in model.modules() if isinstance(each, WordTable)}
    shares = {
        weight: module.rate_share
        for module in model.modules()
        if hasattr(module, "rate_share")
        for weight in module.parameters()
    }
    by_share: dict[Any, list[Tensor]] = {}
    for weight in model.parameters():
        if weight.requires_grad and weight not in tables:
            by_share.setdefault(shares.get(weight, 1), []).append(weight)
    groups = [{"params": weights, "share": share} for share, weights in by_share.items()]
    return [torch.optim.AdamW(groups, weight_decay=weight_decay, fused=True), RowwiseAdam(tables)]
