"""The columns of articles that only pages and filters use: links, tags and attributes."""

import ast
import json
import math
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import pyarrow as pa

from newsbase.io.tables import Rows
from newsbase.io.tables.rows import as_text
from newsbase.text.listed import is_bracketed, split_cell
from newsrec.data.attributes import FIELDS, Value, typed

NAMED = "attribute:"
"""Our name for a column that becomes an attribute begins with this."""
GROUPED = re.compile(r"-?\d+((,\d+)+|(\s\d{3})+|(\.\d{3})+,\d+)([.,]\d+)?")
"""Digits with separators, which as text would silently fail every `min` and `max`."""


def _is_flat(value: object) -> bool:
    return not isinstance(value, list | dict)


def _texts(items: Sequence[Any]) -> list[str]:
    return [text for item in items if _is_flat(item) and (text := as_text(item).strip())]


def _as_json(values: Sequence[Any]) -> pa.Array:
    texts = [json.dumps(each, ensure_ascii=False) if each else None for each in values]
    return pa.array(texts, pa.string())


def texts_of(rows: Rows, column: str) -> pa.Array:
    """Return a column as text. A list or an object is no link or name, and counts as empty."""
    return pa.array([next(iter(_texts([v])), None) for v in rows.values(column)], pa.string())


def tags_of(rows: Rows) -> pa.Array:
    def tags(cell: Any) -> list[str]:
        items = split_cell(cell.strip()) if isinstance(cell, str) else cell
        return list(dict.fromkeys(_texts(items if isinstance(items, list) else [items])))

    return _as_json(list(map(tags, rows.values("tags"))))


def _value(cell: Any) -> Value | None:
    """Return a cell as an attribute, or None. Text is typed, so that all formats read alike."""
    if isinstance(cell, list):
        return _texts(cell) or None
    if isinstance(cell, float | Decimal):
        return typed(as_text(float(cell))) if math.isfinite(cell) else None
    if not (texts := _texts([cell])):
        return None
    return _value(split_cell(texts[0])) if is_bracketed(texts[0]) else typed(texts[0])


def _object(cell: Any) -> dict[str, Any]:
    """Return the flat values of a cell that holds an object, as JSON or as pandas writes it."""
    if isinstance(cell, str) and cell.lstrip().startswith("{"):
        try:
            cell = json.loads(cell)
        except ValueError:
            cell = dict(ast.literal_eval(cell.strip()))
    named = cell.items() if isinstance(cell, dict) else ()
    return {
        str(name): value if isinstance(value, str) else _value(value)
        for name, value in named
        if name not in FIELDS
    }


def attributes_of(rows: Rows, names: Sequence[str]) -> pa.Array:
    """Return the object in the column `attributes`, with the values of the named columns."""
    objects = []
    for row, cell in enumerate(rows.values("attributes")):
        try:
            objects.append(_object(cell))
        except (ValueError, SyntaxError, TypeError, RecursionError):
            rows.refuse([n == row for n in range(len(rows))], "'attributes' is not a JSON object")
    for name in names:
        cells = rows.values(NAMED + name)
        unclear = [
            isinstance(cell, str) and bool(GROUPED.fullmatch(cell.strip())) for cell in cells
        ]
        rows.refuse(
            unclear, f"'{name}' is '{{}}'. Write a number as 1200.5, and a list as [1, 2]", cells
        )
        for named, cell in zip(objects, cells, strict=True):
            named[name] = named.get(name) if cell is None else _value(cell)
    return _as_json([{n: v for n, v in named.items() if v is not None} for named in objects])
