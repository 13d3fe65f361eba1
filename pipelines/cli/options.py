"""The options that many commands share."""

import json
from collections.abc import Callable
from enum import StrEnum
from typing import Annotated, Any

from typer import Argument, Option

from newsbase.errors import InputError

Model = Annotated[str, Argument(metavar="MODEL", help="A model folder.")]
ModelName = Annotated[str | None, Option("--model", metavar="NAME", help="Which model.")]
Out = Annotated[str, Option("--out", metavar="PATH", help="Where to write: a path or a URI.")]
Config = Annotated[str | None, Option(metavar="FILE", help="Settings, as YAML.")]
Set = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting; may be repeated.")
]
Workers = Annotated[
    int | None,
    Option(min=1, help="Training workers. On Ray, by default every GPU or else every core."),
]
Address = Annotated[
    str | None,
    Option(
        help="Run on this Ray cluster, or with 'local' on a private Ray, however small the input."
    ),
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


def settings(config: str | None, assignments: list[str] | None) -> dict[str, Any]:
    """Merge --config with --set. The settings' class converts the types later."""
    from newsbase.settings import collect

    return collect(config, pairs("--set", "key=value", assignments))


def pairs(option: str, form: str, assignments: list[str] | None) -> dict[str, str]:
    found = {}
    for assignment in assignments or ():
        key, equals, value = map(str.strip, assignment.partition("="))
        if not equals:
            raise InputError(f"{option} takes {form}, not '{assignment}'.")
        found[key] = value
    return found


def emit(report: dict[str, Any], as_json: bool, show: Callable[[dict[str, Any]], None]) -> None:
    if as_json:
        print(json.dumps(report, ensure_ascii=False))
    else:
        show(report)
