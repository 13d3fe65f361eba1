"""Checking and sorting the arguments that the API's functions share."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import date, timedelta
from numbers import Integral
from typing import Any

from keygen.data.readers import TITLES
from keygen.data.taxonomy import TAXONOMY
from newsbase.errors import InputError
from newsbase.io.download import is_url
from newsbase.io.frames import as_input
from newsbase.reading import DEFAULT_READING, INPUTS, Reading
from newsbase.reading_file import OPTIONS, load_reading, overridden
from newsrec.data.readers.articles import ARTICLES
from newsrec.data.readers.layouts import LISTS, LONG

Config = str | os.PathLike[str] | Mapping[str, Any] | None
"""A YAML file, or its content."""
Time = str | date | None
"""A date, a datetime, or either as text."""

COLUMNS = sorted(
    {name for layout in (ARTICLES, LISTS, LONG, TITLES, TAXONOMY) for name in layout.columns}
)


def reading_and_settings(
    options: Mapping[str, Any], **named: Any
) -> tuple[Reading, dict[str, Any]]:
    """Divide keyword arguments into the fields of `Reading` and all others.

    The fields replace those of the argument `reading`, if there is one, unless they are None.
    That is a `Reading`, a YAML file or its content.
    """
    settings = {**options, **named}
    reading = load_reading(settings.pop("reading", None) or DEFAULT_READING)
    given = {name: settings.pop(name, None) for name in OPTIONS}
    reading = overridden(reading, {k: value for k, value in given.items() if value is not None})
    columns = (name for each in INPUTS for name in reading.of(each).columns)
    if unknown := [name for name in columns if name not in COLUMNS]:
        raise InputError(f"We have no column '{unknown[0]}'. Ours are: {', '.join(COLUMNS)}.")
    paths = {name: getattr(reading, name) for name in ("articles", "clicks", "views")}
    inputs = {k: as_input(v, k) for k, v in paths.items() if v is not None and not is_url(v)}
    return replace(reading, **inputs), settings  # type: ignore[arg-type]


def reading_of(options: Mapping[str, Any], **named: Any) -> Reading:
    """Return the `Reading` of a function that takes no settings."""
    reading, others = reading_and_settings(options, **named)
    if others:
        known = ", ".join(OPTIONS)
        raise InputError(f"Unknown option '{next(iter(others))}'. Those for reading are: {known}.")
    return reading


def at_least(least: int, **values: int | None) -> None:
    """Refuse a value that is neither None nor a whole number from `least` on."""
    for name, value in values.items():
        if value is not None and not (isinstance(value, Integral) and value >= least):
            raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def seconds_in(period: str | timedelta) -> float:
    """Return the length of a period such as `24h`, `30m` or `7d`."""
    found = re.fullmatch(r"(\d+\.?\d*) ?([smhd])", str(period).strip().lower())
    seconds = float(found[1]) * {"s": 1, "m": 60, "h": 3600, "d": 86_400}[found[2]] if found else 0
    if (seconds := period.total_seconds() if isinstance(period, timedelta) else seconds) < 1:
        raise InputError(f"--every takes a period such as 24h, 30m or 7d, not '{period}'.")
    return seconds


def check_language(language: str) -> None:
    if language not in ("en", "zh"):
        raise InputError(f"The language is en or zh, not '{language}'.")
