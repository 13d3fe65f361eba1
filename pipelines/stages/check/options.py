"""The options with which a check read its inputs, in the form of a YAML file of them."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from newsbase.io.download import is_url, without_secrets
from newsbase.io.location import Location
from newsbase.io.tables import Table
from newsbase.reading import DEFAULT_READING, Reading, conditions
from newsrec.data.readers.dates import MIND

SHARED = ("timezone", "keyword_separator", "escapes", "verbatim")
"""These are given once, and again for an input that has its own."""
GENERAL = (*SHARED, "clean_urls", "skip_other_pages", "last_title")


def _changed(reading: Reading, names: Iterable[str], usual: Reading) -> dict[str, Any]:
    values = {name: getattr(reading, name) for name in names}
    return {name: value for name, value in values.items() if value != getattr(usual, name)}


def _columns(tables: Sequence[Table]) -> dict[str, str]:
    """Return the columns that were named, and those that all tables have under another name."""
    header = tables[0].header
    named = {
        ours: name for ours, name in header.reading.columns.items() if ours in header.layout.columns
    }
    for ours, name in header.read.items():
        is_alike = all(table.header.read.get(ours) == name for table in tables)
        if is_alike and name != ours and ours.isidentifier():
            named[ours] = name
    return named


def _of_input(name: str, tables: Sequence[Table], reading: Reading) -> dict[str, Any]:
    header, options = tables[0].header, dict[str, Any]()
    path = reading.path(name) if name in ("articles", "clicks", "views") else None
    if isinstance(path, str | os.PathLike | Location):
        options["path"] = without_secrets(str(path)) if is_url(path) else str(path)
    options["columns"] = _columns(tables)
    options["where"] = {str(header.fields[k]): list(v) for k, v in header.conditions.items()}
    if name in ("logs", "clicks", "views"):
        options["clicked"] = conditions(header.reading.clicked)
    options |= _changed(reading.of(name), SHARED, reading)
    options |= _changed(header.reading, ["encoding"], DEFAULT_READING)
    # MIND's order of dates is no choice of the user's.
    options["date_order"] = None if tables[0].format == MIND else header.reading.date_order
    return {key: value for key, value in options.items() if value}


def understood(reading: Reading, inputs: Mapping[str, Sequence[Table]]) -> dict[str, Any]:
    options = _changed(reading, GENERAL, DEFAULT_READING) | {"attributes": list(reading.attributes)}
    options |= {name: _of_input(name, tables, reading) for name, tables in inputs.items() if tables}
    return {key: value for key, value in options.items() if value}
