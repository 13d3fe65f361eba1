"""The columns of articles that only pages and filters use: links, tags and attributes."""

import json
import math
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import pyarrow as pa

from newsbase.io.tables import Rows
from newsbase.io.tables.prose import all_as_written, as_written
from newsbase.io.tables.values import as_text
from newsbase.text.listed import holds_objects, is_bracketed, parsed, split_cell
from newsrec.data.attributes import FIELDS, Value, typed

NAMED = "attribute:"
"""Our name for a column that becomes an attribute begins with this."""
GROUPED = re.compile(r"-?\d+((,\d+)+|(\s\d{3})+|(\.\d{3})+,\d+)([.,]\d+)?")
"""Digits with separators, which as text would silently fail every `min` and `max`."""
IN_MIND_FORM = re.compile(r"WikidataId|^\[\]$")


def _is_flat(value: object) -> bool:
    return not isinstance(value, list | dict)


def _texts(items: Sequence[Any]) -> list[str]:
    return [text for item in items if _is_flat(item) and (text := as_text(item).strip())]


def _as_json(values: Sequence[Any]) -> pa.Array:
    texts = [json.dumps(each, ensure_ascii=False) if each else None for each in values]
    return pa.array(texts, pa.string())


def texts_of(rows: Rows, column: str) -> pa.Array:
    """Return a column as text. A list or an object is no link or name, and counts as empty."""
    texts = [next(iter(_texts([cell])), None) for cell in rows.cells(column)]
    return all_as_written(pa.array(texts, pa.string()), rows)


def entities_of(rows: Rows) -> pa.Array:
    """Return the cells that list entities as MIND does. Other lists under that name are ignored."""
    cells = (
        json.dumps(c, default=str) if isinstance(c, list) else c for c in rows.cells("entities")
    )
    kept = [c.strip() if isinstance(c, str) and IN_MIND_FORM.search(c) else None for c in cells]
    return pa.array(kept, pa.string())


def tags_of(rows: Rows) -> pa.Array:
    def tags(cell: Any) -> list[str]:
        if isinstance(cell, str):
            text = as_written(cell.strip(), rows)
            items = [] if holds_objects(text) else _texts(split_cell(text))
        else:
            items = [
                as_written(t, rows) for t in _texts(cell if isinstance(cell, list) else [cell])
            ]
        return list(dict.fromkeys(items))

    return _as_json(list(map(tags, rows.cells("tags"))))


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
        cell = dict(parsed(cell))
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
        except (ValueError, TypeError):
            rows.refuse([n == row for n in range(len(rows))], "'attributes' is not a JSON object")
    for name in names:
        # As an attribute, `NA` is more often North America than nothing.
        pairs = zip(rows.values(NAMED + name), rows.cells(NAMED + name), strict=True)
        cells = [given if given == "NA" else cell for given, cell in pairs]
        unclear = [
            isinstance(cell, str) and bool(GROUPED.fullmatch(cell.strip())) for cell in cells
        ]
        rows.refuse(
            unclear, f"'{name}' is '{{}}'. Write a number as 1200.5, and a list as [1, 2]", cells
        )
        for named, cell in zip(objects, cells, strict=True):
            named[name] = named.get(name) if cell is None else _value(cell)
    return _as_json([{n: v for n, v in named.items() if v is not None} for named in objects])
