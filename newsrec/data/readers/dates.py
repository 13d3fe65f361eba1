"""Whether a table's dates put the day or the month first."""

from collections.abc import Sequence

import pyarrow as pa

from newsbase.io.tables import Rows, Table
from newsbase.io.times import times_in, with_date_order
from newsbase.reading import Reading

MIND = "MIND"


def settled(reading: Reading, tables: Sequence[Table], column: str) -> Reading:
    """Return `reading` with the date order of the tables. MIND's own is always the same."""
    return with_date_order(reading, [t for t in tables if t.format != MIND], column)


def times_of(rows: Rows, table: Table, column: str, reading: Reading) -> pa.Array:
    order = reading.date_order or ("mdy" if table.format == MIND else None)
    return times_in(rows, column, reading.timezone, order)
