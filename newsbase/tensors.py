"""Ragged rows as tensors, and tensors as bytes."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np
import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional as F

from newsbase.ragged import Ragged
from newsbase.torch_private import row_dots

T = TypeVar("T")


def tensor(array: np.ndarray) -> Tensor:
    """Convert an array. Integers become int64, and read-only buffers are copied."""
    dtype = np.int64 if array.dtype.kind in "iu" else array.dtype
    return torch.from_numpy(np.require(array, dtype, "W"))


class Packed(NamedTuple):
    """R rows holding T values in all, without padding."""

    values: Tensor  # [T, ...]
    offsets: Tensor  # [R + 1]
    owner: Tensor  # [T], the row of each value
    longest: int
    distinct: Tensor | None = None  # [W, ...]
    among_distinct: Tensor | None = None  # [T]

    @staticmethod
    def of(rows: Ragged, with_distinct: bool = False) -> "Packed":
        """Pack the rows. Shapes are found here, on the host, so a GPU never has to report one."""
        longest = int(rows.lengths.max(initial=1))
        packed = Packed(tensor(rows.values), tensor(rows.offsets), tensor(rows.owner), longest)
        if not with_distinct:
            return packed
        keys = rows.values.astype(np.int64)
        keys = keys if keys.ndim == 1 else keys[:, 0] << 32 | keys[:, 1]
        keys, among = np.unique(keys, return_inverse=True)
        example = np.empty(len(keys), np.int64)
        example[among] = np.arange(len(among))
        return packed._replace(distinct=tensor(rows.values[example]), among_distinct=tensor(among))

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
        """Normalise [T] logits so that they add up to 1 within each row."""
        logits = logits.float()
        zeros = logits.new_zeros(self.rows)
        top = zeros.scatter_reduce(0, self.owner, logits.detach(), "amax", include_self=False)
        weights = (logits - top[self.owner]).exp()
        return weights / zeros.index_add(0, self.owner, weights).index_select(0, self.owner)

    def pool(self, table: Tensor, weights: Tensor) -> Tensor:
        """Return each row's weighted sum of `table[values]` as [R, D]; zeros for an empty row."""
        if table.is_cuda:  # CUDA has no bf16 gradient for the weights
            table = table.float()
        return F.embedding_bag(
            self.values,
            table,
            self.offsets[:-1],
            mode="sum",
            per_sample_weights=weights.to(table.dtype),
        )

    def dots(self, queries: Tensor, table: Tensor) -> Tensor:
        """Return the dot product of each `table[value]` with its row's query, as [T]."""
        if torch.is_grad_enabled() or not table.is_cpu or queries.dtype != table.dtype:
            return (table.index_select(0, self.values) * queries.index_select(0, self.owner)).sum(1)
        return row_dots(queries, table, self.values, self.offsets[:-1], self.owner)

    def padded(self) -> tuple[Tensor, Tensor]:
        """Return the values as [R, longest row], and the mask of the real ones."""
        mask = torch.arange(self.longest, device=self.owner.device) < self.lengths[:, None]
        return self.values.new_zeros(mask.shape).index_put(
            (self.owner, self.place), self.values
        ), mask

    def unpadded(self, padded: Tensor) -> Tensor:
        """Undo `padded`: [R, longest row, ...] -> [T, ...]."""
        return padded.flatten(0, 1).index_select(0, self.owner * self.longest + self.place)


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
