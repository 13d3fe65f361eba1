"""A search space, as users write it in YAML. Each setting has a list of values, or a range:

negatives: [2, 4, 8]
learning_rate: {log: [0.0001, 0.01]}
dropout: {uniform: [0, 0.5]}
filters: {int: [100, 400]}
"""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import Any

from newsbase.errors import InputError
from newsbase.io.location import Place
from newsbase.settings import Settings, read_yaml

FIXED = ("valid_share", "valid_titles", "model")
"""These cannot be searched, because they change what a trial is measured on."""


@dataclass(frozen=True)
class Space:
    dimensions: dict[str, tuple[str, list[Any]]]
    """Each setting's kind (`choice`, `log`, `uniform` or `int`), and its values or bounds."""

    @staticmethod
    def parse(written: Mapping[str, Any], settings: Settings) -> "Space":
        """Check each value by putting it into `settings`."""
        dimensions = {}
        kind: Any
        for name, entry in written.items():
            match entry:
                case [_, *_]:
                    kind, values = "choice", entry
                case {**one} if len(one) == 1 and one.keys() <= {"log", "uniform", "int"}:
                    ((kind, values),) = one.items()
                case _:
                    raise InputError(
                        f"Search {name} over a list, or over log, uniform or int: [low, high]."
                    )
            if name in FIXED:
                raise InputError(f"{name} cannot be searched: trials must be comparable.")
            if kind != "choice" and not (isinstance(values, list) and len(values) == 2):
                raise InputError(f"The range of {name} must be [low, high].")
            values = [
                getattr(settings.parse(settings.model_dump() | {name: value}), name)
                for value in values
            ]
            if kind != "choice":
                wanted = int if kind == "int" else float
                if type(values[0]) is not wanted:
                    raise InputError(f"{name} cannot take a range of the kind '{kind}'.")
                if values[0] >= values[1] or (kind == "log" and values[0] <= 0):
                    raise InputError(f"The range of {name} must rise, and for log be above 0.")
            dimensions[name] = kind, values
        if not dimensions:
            raise InputError("There is nothing to search. Give a space with --space FILE.")
        return Space(dimensions)

    def grid_size(self) -> int:
        if ranges := [name for name, (kind, _) in self.dimensions.items() if kind != "choice"]:
            raise InputError(f"A grid needs a list of values for {ranges[0]}, in --space FILE.")
        return prod(len(values) for _, values in self.dimensions.values())


def default_space(
    settings: Settings, candidates: Mapping[str, Any], fixed: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the learning rate, and the `candidates` that the model has, less what is `fixed`."""
    rate, known = settings.model_dump()["learning_rate"], type(settings).model_fields
    written = {**candidates, "learning_rate": {"log": [rate / 4, rate * 4]}}
    return {name: each for name, each in written.items() if name in known and name not in fixed}


@dataclass(frozen=True)
class Search:
    space: Space
    method: str
    """`grid`, `random` or `optuna`."""
    trials: int
    asha: bool
    """Whether poor trials are stopped early."""

    @staticmethod
    def of(
        settings: Settings, space: Place | Mapping[str, Any], method: str, trials: int, asha: bool
    ) -> "Search":
        """Check a search around `settings`. `space` is a YAML file or its content."""
        if method not in ("grid", "random", "optuna"):
            raise InputError(f"The search is grid, random or optuna, not '{method}'.")
        parsed = Space.parse(space if isinstance(space, Mapping) else read_yaml(space), settings)
        return Search(parsed, method, parsed.grid_size() if method == "grid" else trials, asha)
