"""What machines the cluster has, and what its autoscaler could add."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import ray
import yaml
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from pipelines import cluster


class Machine(NamedTuple):
    cores: int
    gpus: int

    @staticmethod
    def of(resources: dict[str, float]) -> "Machine":
        return Machine(int(resources.get("CPU", 0)), int(resources.get("GPU", 0)))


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

    @staticmethod
    def now() -> "Capacity":
        return Capacity([Machine.of(node["Resources"]) for node in ray.nodes() if node["Alive"]])

    @staticmethod
    def of_config(config: dict[str, Any]) -> "Capacity":
        """The largest cluster that a cluster.yaml allows."""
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
        """Known on the head of a cluster from `ray up`, which keeps its config there."""
        file = Path.home() / "ray_bootstrap_config.yaml"
        config = (
            {} if cluster.is_embedded() or not file.is_file() else yaml.safe_load(file.read_text())
        )
        return Capacity.of_config(config) if "available_node_types" in config else None
