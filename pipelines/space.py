"""A search space, as users write it in YAML. Each setting has a list of values, or a range:

negatives: [2, 4, 8]
learning_rate: {log: [0.0001, 0.01]}
dropout: {uniform: [0, 0.5]}
filters: {int: [100, 400]}
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import prod
from typing import Any

from newsbase.errors import InputError
from newsbase.settings import Settings

FIXED = ("valid_share", "valid_titles", "model")
"""They would change what trials are measured on."""


@dataclass(frozen=True)
class Space:
    dimensions: dict[str, tuple[str, list[Any]]]
    """Each setting's kind (`choice`, `log`, `uniform` or `int`), and its values or bounds."""

    @staticmethod
    def parse(written: Mapping[str, Any], check: Callable[[dict[str, Any]], Settings]) -> "Space":
        """`check` gives the settings with some values changed, and raises if they are wrong."""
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
            values = [getattr(check({name: value}), name) for value in values]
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

    @staticmethod
    def around(
        settings: Settings, usual: Mapping[str, Any], fixed: Mapping[str, Any]
    ) -> dict[str, Any]:
        """The default space: the `usual` settings that this model has, and its learning rate."""
        rate = settings.model_dump()["learning_rate"]
        written = {**usual, "learning_rate": {"log": [rate / 4, rate * 4]}}
        return {
            k: v for k, v in written.items() if k in type(settings).model_fields and k not in fixed
        }

    def grid_size(self) -> int:
        if ranges := [name for name, (kind, _) in self.dimensions.items() if kind != "choice"]:
            raise InputError(f"A grid needs a list of values for {ranges[0]}, in --space FILE.")
        return prod(len(values) for _, values in self.dimensions.values())
