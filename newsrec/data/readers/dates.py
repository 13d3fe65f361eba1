"""Whether a table's dates put the day or the month first."""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from newsbase.io.tables import Rows, Table, pieces
from newsbase.reading import Reading
from newsrec.data.times import date_order_in, times_in

MIND = "MIND"
SCAN_BYTES = 1 << 18


def settled(reading: Reading, tables: Sequence[Table], column: str) -> Reading:
    """Return `reading` with the date order that the tables show. One piece might not show it."""
    if reading.date_order is None:
        doubtful = [t for t in tables if t.format != MIND and column in t.header.places]
        for piece in pieces(doubtful, SCAN_BYTES):
            for rows in piece.table.read(piece.part):
                if (order := date_order_in(rows, column)) != "either":
                    return replace(reading, date_order=order)
    return reading


def times_of(rows: Rows, table: Table, column: str, reading: Reading) -> pa.Array:
    order = reading.date_order or ("mdy" if table.format == MIND else None)
    return times_in(rows, column, reading.timezone, order)
