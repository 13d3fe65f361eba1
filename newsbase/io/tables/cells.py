"""Lists of cells, from text or a spreadsheet, into columns."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from newsbase.io.tables.layout import Header
from newsbase.io.tables.rows import MALFORMED

HEADER_ROWS = 30
"""The header is looked for among this many rows."""


def _blank(cells: pa.Array) -> np.ndarray:
    return np.asarray(pc.equal(pc.utf8_trim_whitespace(pc.binary_join(cells, "")), ""))


def places_of(header: Header) -> dict[str, int]:
    """Return the position of the cell that holds each of our columns."""
    return {ours: header.names.index(name) for ours, name in header.stored.items()}


def columns_of(
    cells: pa.ListArray, header: Header, least: int, padded: bool
) -> tuple[dict[str, Any], np.ndarray]:
    """Return the header's columns, and a mask of the rows that are neither blank nor a header.

    A row needs `least` cells. Empty ones past the header's are allowed if all rows have as many,
    or if rows may be `padded`. Otherwise they show that a delimiter in some text shifted the row.
    """
    offsets, width = cells.offsets.to_numpy(), len(header.names)
    counts, places = np.diff(offsets), places_of(header)
    columns: dict[str, Any] = {
        name: cells.values.take(pa.array(offsets[:-1] + place, mask=counts <= place)).fill_null("")
        for name, place in places.items()
    }
    key, place = min(places.items(), key=lambda item: item[1])
    first = pc.utf8_trim(columns[key], " \t\xa0\u3000\ufeff")
    keep = np.ones(len(cells), bool)
    doubtful = np.flatnonzero(pc.equal(first, ""))
    keep[doubtful] = ~_blank(cells.take(doubtful))
    if width > 1:
        for row in np.flatnonzero(pc.equal(first, header.names[place])):
            keep[row] = [cell.strip() for cell in cells[row].as_py()[1:width]] != header.names[1:]

    bad = keep & ((counts < least) | (counts > width))
    if bad.any() and (padded or np.ptp(counts[keep]) == 0):
        bad &= (counts < least) | ~_blank(pc.list_slice(cells, width))
    if bad.any():
        expected = f"expected the {width} columns {', '.join(header.names)[:120]}, and found "
        columns[MALFORMED] = [
            expected + str(n) if b else "" for n, b in zip(counts, bad, strict=True)
        ]
    return columns, keep
