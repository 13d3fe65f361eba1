"""Declaring a command: its own parameters, some shared options, and how its result is printed."""

import inspect
import json
from collections.abc import Callable
from functools import partial, wraps
from typing import Annotated, Any, TypeVar

from typer import Argument, Exit

from newsbase.errors import InputError
from newsbase.reading import INPUTS
from pipelines.cli.options import OPTIONS

F = TypeVar("F", bound=Callable[..., Any])
Model = Annotated[str, Argument(metavar="MODEL", help="A model folder.")]


def _pairs(option: str, form: str, assignments: list[str]) -> dict[str, str]:
    found = {}
    for assignment in assignments:
        key, equals, value = map(str.strip, assignment.partition("="))
        if not equals:
            raise InputError(f"{option} takes {form}, not '{assignment}'.")
        found[key] = value
    return found


def _by_input(texts: list[str]) -> dict[str, list[str]]:
    """Group an option's values by the input that they start with, as `views:time=ts` does."""
    found: dict[str, list[str]] = {}
    for text in texts:
        name, _, rest = text.partition(":")
        found.setdefault(name if name in INPUTS else "", []).append(
            rest if name in INPUTS else text
        )
    return found


def _encodings(texts: list[str]) -> str | dict[str, str]:
    """Return one encoding, or one for each file. One without a file is for all the others."""
    by_file = _pairs("--encoding", "FILE=NAME", [text for text in texts if "=" in text])
    general = next((text for text in texts if "=" not in text), "utf-8")
    return by_file | {"*": general} if by_file else general


def _for_the_api(values: dict[str, Any]) -> dict[str, Any]:
    """Convert parsed options into the API's arguments. Those that were not given are left out."""
    from newsbase.settings import collect

    given = {name: value for name, value in values.items() if value is not None}
    parsers: dict[str, Any] = {"columns": partial(_pairs, "--column", "OURS=THEIRS"), "where": list}
    for option in parsers.keys() & given.keys():
        for name, texts in _by_input(given.pop(option)).items():
            own = given.setdefault("inputs", {}).setdefault(name, {}) if name else given
            own[option] = parsers[option](texts)
    if "encoding" in given:
        given["encoding"] = _encodings(given["encoding"])
    if "settings" in given:
        settings = _pairs("--set", "key=value", given.pop("settings"))
        given["config"] = collect(given.get("config"), settings)
    return given


def command(*shared: str, show: Callable[[Any], None] | None = None) -> Callable[[F], F]:
    """Give a function the `shared` options, which it receives in its `**options`.

    With `show`, the command also takes --json, and prints the result that the function returns. A
    result that lists problems gives exit status 1.
    """

    def decorate(function: Any) -> Any:
        @wraps(function)
        def run(as_json: bool = False, **values: Any) -> None:
            options = _for_the_api({name: values.pop(name) for name in shared})
            result = function(**values, **options)
            if show:
                report = result if isinstance(result, dict) else result.to_dict()
                if as_json:
                    print(json.dumps(report, ensure_ascii=False))
                else:
                    show(report)
                if report.get("problems"):
                    raise Exit(1)

        own = inspect.signature(function).parameters.values()
        parameters = [each for each in own if each.kind != each.VAR_KEYWORD]
        for name in (*shared, "as_json") if show else shared:
            kind, default, option = OPTIONS[name]
            details = {"default": default, "annotation": Annotated[kind, option]}
            parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, **details))
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate
