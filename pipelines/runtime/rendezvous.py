"""How the training workers of a private Ray find each other: through a file.

Torch's default rendezvous listens on every interface, without authentication, and asks DNS for its
peers' names.
"""

import os
from dataclasses import dataclass
from typing import Any

import ray
import torch.distributed as dist
from ray.train.backend import Backend
from ray.train.torch import TorchConfig


def _join(backend: str, file: str, rank: int, workers: int) -> None:
    os.environ.setdefault("TORCH_NCCL_ASYNC_ERROR_HANDLING", "1")  # a timeout fails, not hangs
    dist.init_process_group(backend, f"file://{file}", rank=rank, world_size=workers)


class _FileBackend(Backend):
    share_cuda_visible_devices = True

    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        backend, file, workers = backend_config.backend, backend_config.file, len(worker_group)
        start = worker_group.execute_single_async
        ray.get([start(rank, _join, backend, file, rank, workers) for rank in range(workers)])


@dataclass
class FileRendezvous(TorchConfig):
    file: str = ""
    """A path that no earlier group of workers has used."""

    @property
    def backend_cls(self) -> type[_FileBackend]:
        return _FileBackend
