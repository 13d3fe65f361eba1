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

    def room_for(self, workers: int) -> int:
        """Return how many runs of this many workers fit at once, with a GPU or core for each."""
        if self.gpus:
            return min(self.gpus, sum(self.cores)) // workers
        return sum(count // workers for count in self.cores)

    def scaling(self, workers: int | None, concurrent: int) -> ScalingConfig:
        """Return the resources for one of `concurrent` runs.

        By default it has a worker for each GPU that is up, or else enough to use every core that
        is up. More `workers` can start more machines.
        """
        now, cores, gpus = Capacity.now(), self.cores, self.gpus
        default = now.gpus if gpus else sum(-(-count // MAX_THREADS) for count in now.cores)
        workers = workers or default or 1
        if workers > (gpus or 4 * sum(cores)):
            have = f"{gpus} GPUs" if gpus else f"{sum(cores)} cores"
            raise InputError(f"{workers} workers are too many for the {have} that Ray can have.")
        if gpus:
            return ScalingConfig(num_workers=workers, use_gpu=True)
        sizes, wanted = [*range(MAX_THREADS, 0, -1), 0.5, 0.25], workers * concurrent
        each = next(size for size in sizes if sum(count // size for count in cores) >= wanted)
        return ScalingConfig(num_workers=workers, resources_per_worker={"CPU": each})

    @staticmethod
    def now() -> "Capacity":
        return Capacity([Machine.of(node["Resources"]) for node in ray.nodes() if node["Alive"]])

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
