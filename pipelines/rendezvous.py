"""How the training workers of an embedded Ray find each other: through a file.

Torch's usual rendezvous listens on every interface, without authentication, and asks DNS for its
peers' names.
"""

import os
import uuid
from dataclasses import dataclass
from typing import Any

import ray
from ray.train.torch import TorchConfig
from ray.train.torch import config as torch_backend


class _FileBackend(torch_backend._TorchBackend):
    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        worker_group.execute(torch_backend._set_torch_distributed_env_vars)
        file = os.path.join(backend_config.folder, uuid.uuid4().hex)  # new for each restart
        joined = [
            worker_group.execute_single_async(
                rank,
                torch_backend._setup_torch_process_group,
                backend=backend_config.backend,
                world_rank=rank,
                world_size=len(worker_group),
                init_method=f"file://{file}",
            )
            for rank in range(len(worker_group))
        ]
        ray.get(joined)


@dataclass
class FileRendezvous(TorchConfig):
    folder: str = ""

    @property
    def backend_cls(self) -> type[_FileBackend]:
        return _FileBackend
