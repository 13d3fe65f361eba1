"""The machines that a cluster has or could add, and how training workers are fitted to them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import ray
import yaml
from ray.train import ScalingConfig
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from newsbase.errors import InputError
from pipelines.runtime.session import is_private

MAX_THREADS = 8
"""Beyond this many, cores do more as another worker than as more threads."""


class Machine(NamedTuple):
    cores: int
    gpus: int

    @staticmethod
    def of(resources: dict[str, float]) -> "Machine":
        return Machine(int(resources.get("CPU", 0)), int(resources.get("GPU", 0)))


def total_cores() -> int:
    return max(int(ray.cluster_resources().get("CPU", 1)), 1)


def node_without_cuda() -> str | None:
    """Return this machine's id if Ray counts a GPU on it that torch cannot use.

    Ray counts the GPU of every Apple Silicon Mac, and an NVIDIA card beside a CPU build of torch.
    """
    here = ray.get_runtime_context().get_node_id()
    if not any(node["NodeID"] == here and node["Resources"].get("GPU") for node in ray.nodes()):
        return None
    import torch  # takes seconds, and many commands need none of it

    return None if torch.cuda.is_available() else here


def notice_losses() -> None:
    """Return once each machine has answered, or Ray has given it up."""
    ping = ray.remote(num_cpus=0, max_retries=0)(lambda: None)
    alive = (node["NodeID"] for node in ray.nodes() if node["Alive"])
    places = (NodeAffinitySchedulingStrategy(node, soft=True) for node in alive)
    pings = [ping.options(scheduling_strategy=place).remote() for place in places]
    ray.wait(pings, num_returns=len(pings), timeout=90)


@dataclass(frozen=True)
class Capacity:
    machines: list[Machine]

    @property
    def cores(self) -> list[int]:
        return [machine.cores for machine in self.machines]

    @property
    def gpus(self) -> int:
        return sum(machine.gpus for machine in self.machines)

    def room_for(self, workers: int, runs_per_gpu: int = 1) -> int:
        """Return how many runs of this many workers fit at once. Only lone workers share a GPU."""
        if self.gpus:
            shares = self.gpus * (runs_per_gpu if workers == 1 else 1)
            return min(shares, sum(self.cores)) // workers
        return sum(count // workers for count in self.cores)

    def scaling(self, workers: int | None, concurrent: int, now: "Capacity") -> ScalingConfig:
        """Return the resources for one of `concurrent` runs.

        By default it has a worker for each GPU that is up `now`, or else enough to use every core
        that is. More `workers` can start more machines.
        """
        cores, gpus = self.cores, self.gpus
        default = now.gpus if gpus else sum(-(-count // MAX_THREADS) for count in now.cores)
        workers = workers or default or 1
        if workers > (gpus or 4 * sum(cores)):
            have = f"{gpus} GPUs" if gpus else f"{sum(cores)} cores"
            raise InputError(f"{workers} workers are too many for the {have} that Ray can have.")
        if gpus:
            share = {"GPU": 10_000 // -(-workers * concurrent // gpus) / 10_000}  # Ray's precision
            return ScalingConfig(num_workers=workers, use_gpu=True, resources_per_worker=share)
        sizes, wanted = [*range(MAX_THREADS, 0, -1), 0.5, 0.25], workers * concurrent
        each = next(size for size in sizes if sum(count // size for count in cores) >= wanted)
        return ScalingConfig(num_workers=workers, resources_per_worker={"CPU": each})

    @staticmethod
    def now(without_cuda: str | None) -> "Capacity":
        """Return the machines that are up. The GPUs of the one with that id do not count."""
        alive = {n["NodeID"]: Machine.of(n["Resources"]) for n in ray.nodes() if n["Alive"]}
        return Capacity([m._replace(gpus=0) if n == without_cuda else m for n, m in alive.items()])

    @staticmethod
    def of_config(config: dict[str, Any]) -> "Capacity":
        """Return the largest cluster that a cluster.yaml allows."""
        kinds, most = config["available_node_types"], config["max_workers"]
        workers = [
            Machine.of(kind.get("resources", {}))
            for name, kind in kinds.items()
            if name != config["head_node_type"]
            for _ in range(min(kind.get("max_workers", most), most))
        ]
        workers.sort(key=lambda machine: (machine.gpus, machine.cores), reverse=True)
        head = Machine.of(kinds[config["head_node_type"]].get("resources", {}))
        return Capacity([head, *workers[:most]])

    @staticmethod
    def at_most() -> "Capacity | None":
        """Return what the autoscaler could provide. Only the head of a `ray up` cluster knows."""
        file = Path.home() / "ray_bootstrap_config.yaml"
        config = {} if is_private() or not file.is_file() else yaml.safe_load(file.read_text())
        return Capacity.of_config(config) if "available_node_types" in config else None
