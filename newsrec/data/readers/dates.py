"""Whether a table's dates put the day or the month first."""

from collections.abc import Sequence

from newsbase.io.tables import Table
from newsbase.io.times import with_date_order

MIND = "MIND"


def settled(tables: Sequence[Table], column: str) -> list[Table]:
    """Return the tables with their date order. MIND's own is always the same."""
    ordered = [
        table.with_options(date_order="mdy")
        if table.format == MIND and not table.header.reading.date_order
        else table
        for table in tables
    ]
    return with_date_order(ordered, column)
