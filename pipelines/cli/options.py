"""Options and steps that many commands share."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from newsbase.errors import InputError
from pipelines import cluster

if TYPE_CHECKING:
    from pipelines.space import Space

Model = Annotated[str, Argument(metavar="MODEL", help="A model folder.")]
ModelName = Annotated[str | None, Option("--model", metavar="NAME", help="Which model.")]
Out = Annotated[str, Option("--out", metavar="PATH", help="Where to write: a path or a URI.")]
Config = Annotated[str | None, Option(metavar="FILE", help="Settings, as YAML.")]
Set = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting; may be repeated.")
]
Workers = Annotated[
    int | None,
    Option(min=1, help="Training workers. By default every GPU, or else every core, is used."),
]
Address = Annotated[
    str | None, Option(help="A Ray cluster to join. By default RAY_ADDRESS, or else a private Ray.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON object, and nothing else, on stdout.")]
Seed = Annotated[int, Option(min=0)]
Seeds = Annotated[int, Option(min=1, help="Runs of each model.")]
Models = Annotated[str | None, Option(metavar="A,B", help="By default, all.")]


class Language(StrEnum):
    en = "en"
    zh = "zh"


class Method(StrEnum):
    grid = "grid"
    random = "random"
    optuna = "optuna"


SpaceFile = Annotated[str | None, Option(metavar="FILE", help="What to search, as YAML.")]
Trials = Annotated[int, Option(min=1, help="How many; a grid runs all of its own.")]
Asha = Annotated[bool, Option(help="Stop poor trials early.")]
RunWorkers = Annotated[int, Option(min=1, help="Training workers of each run.")]


def space(
    file: str | None,
    usual: dict[str, Any],
    values: dict[str, Any],
    make: Callable[[dict[str, Any]], Any],
) -> "Space":
    """From a file, or else the `usual` one. `make` turns settings into a recipe."""
    from newsbase.settings import read_yaml
    from pipelines.space import Space

    written = read_yaml(file) if file else Space.around(make(values).settings, usual, values)
    return Space.parse(written, lambda changes: make(values | changes).settings)


def settings(config: str | None, assignments: list[str] | None) -> dict[str, Any]:
    from newsbase.settings import collect

    return collect(config, assignments or ())


@contextmanager
def on_ray(address: str | None, *inputs: str | None, sweep: bool = False) -> Iterator[None]:
    """A Ray session in which nothing reaches stdout. A mistyped input is refused before it."""
    from newsbase.location import Location

    for location in map(Location.of, filter(None, inputs)):
        if not (location.is_file() or location.is_folder()):
            raise InputError(f"{location} does not exist.")
    # Ray frees the workers of a stopped trial only through its dashboard.
    with redirect_stdout(sys.stderr), cluster.session(address, include_dashboard=sweep):
        yield


def emit(report: dict[str, Any], as_json: bool, show: Callable[[dict[str, Any]], None]) -> None:
    if as_json:
        print(json.dumps(report, ensure_ascii=False))
    else:
        show(report)
