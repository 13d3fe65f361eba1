"""Ragged rows as tensors, and tensors as bytes."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np
import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional as F

from newsbase.ragged import Ragged

T = TypeVar("T")


def tensor(array: np.ndarray) -> Tensor:
    """Integers become int64. Arrow's and Ray's read-only buffers are copied."""
    dtype = np.int64 if array.dtype.kind in "iu" else array.dtype
    return torch.from_numpy(np.require(array, dtype, "W"))


class Packed(NamedTuple):
    """R rows holding T values in all, without padding."""

    values: Tensor  # [T, ...]
    offsets: Tensor  # [R + 1]
    owner: Tensor  # [T], the row of each value

    @staticmethod
    def of(rows: Ragged) -> "Packed":
        return Packed(tensor(rows.values), tensor(rows.offsets), tensor(rows.owner))

    @property
    def rows(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Tensor:
        return self.offsets.diff()

    @property
    def place(self) -> Tensor:
        """[T]: the position of each value within its row."""
        return torch.arange(len(self.owner), device=self.owner.device) - self.offsets[self.owner]

    def softmax(self, logits: Tensor) -> Tensor:
        """[T] -> [T], adding up to 1 within each row."""
        logits = logits.float()
        zeros = logits.new_zeros(self.rows)
        top = zeros.scatter_reduce(0, self.owner, logits.detach(), "amax", include_self=False)
        weights = (logits - top[self.owner]).exp()
        return weights / zeros.index_add(0, self.owner, weights).index_select(0, self.owner)

    def pool(self, table: Tensor, weights: Tensor) -> Tensor:
        """[R, D]: each row's weighted sum of `table[values]`; zeros for an empty row."""
        if table.is_cuda:  # CUDA has no bf16 gradient for the weights
            table = table.float()
        return F.embedding_bag(
            self.values,
            table,
            self.offsets[:-1],
            mode="sum",
            per_sample_weights=weights.to(table.dtype),
        )

    def padded(self) -> tuple[Tensor, Tensor]:
        """The values as [R, longest row], and the mask of the real ones."""
        lengths = self.lengths
        mask = torch.arange(max(int(lengths.max()), 1), device=lengths.device) < lengths[:, None]
        return self.values.new_zeros(mask.shape).masked_scatter(mask, self.values), mask


def to_device(batch: T, device: torch.device) -> T:
    """Move the tensors in nested dicts and named tuples."""
    value: Any = batch
    if device.type == "cpu":
        return batch
    if isinstance(value, Tensor):
        value = value.pin_memory().to(device, non_blocking=True)
    elif isinstance(value, dict):
        value = {key: to_device(item, device) for key, item in value.items()}
    elif hasattr(value, "_make"):
        value = value._make(to_device(item, device) for item in value)
    return value


def to_bytes(tensors: Mapping[str, Tensor]) -> bytes:
    return safetensors.torch.save({k: v.detach().cpu().contiguous() for k, v in tensors.items()})


def from_bytes(data: bytes) -> dict[str, Tensor]:
    return safetensors.torch.load(data)
