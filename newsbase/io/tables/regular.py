"""Arrow's CSV reader, for the chunks that need none of the care that a hand-edited file does."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from newsbase.io.lines import Lines
from newsbase.io.tables.cells import places_of
from newsbase.io.tables.layout import Header
from newsbase.ragged import flat


def _record_lines(lines: Lines, delimiter: str) -> np.ndarray | None:
    """Return the line on which each record starts, or None if some quote is out of place.

    Arrow would read on past such a quote, and it counts records where messages need lines.
    """
    if b'"' not in lines.data:
        return lines.numbers
    cell = f'("([^"]|"")*"|[^"\\r\\n{re.escape(delimiter)}]*)'
    record = f"{cell}({re.escape(delimiter)}{cell})*"
    is_whole = np.asarray(pc.match_substring_regex(lines.text, f"^{record}$"))
    if is_whole.all():
        return lines.numbers
    whole = pa.array([lines.data], pa.binary())
    if (
        delimiter == "\t"
        or not pc.match_substring_regex(whole, rf"^({record}\r?\n)*{record}$")[0].as_py()
    ):
        return None
    quotes = pc.count_substring(lines.text, '"').to_numpy()
    return lines.numbers[(quotes.cumsum() - quotes) % 2 == 0]


def read_regular(
    lines: Lines, delimiter: str, header: Header
) -> tuple[dict[str, pa.Array], np.ndarray] | None:
    """Return our columns and each row's line, if all rows are well quoted, whole and filled."""
    if (numbers := _record_lines(lines, delimiter)) is None:
        return None
    places, spans_lines = places_of(header), len(numbers) < len(lines)
    wanted = dict.fromkeys(map(str, places.values()), pa.string())
    data = lines.data.replace(b"\r\n", b"\n") if spans_lines else lines.data
    try:
        table = pa.csv.read_csv(
            pa.BufferReader(data),
            pa.csv.ReadOptions(
                use_threads=False,
                block_size=len(data) + 1,
                column_names=list(map(str, range(len(header.names)))),
            ),
            pa.csv.ParseOptions(delimiter=delimiter, newlines_in_values=spans_lines),
            pa.csv.ConvertOptions(
                check_utf8=False, column_types=wanted, include_columns=list(wanted)
            ),
        )
    except pa.ArrowInvalid:
        return None
    columns = {ours: flat(table[str(place)]) for ours, place in places.items()}
    # A blank row or a repeated header would show in every column, so one clean column is enough.
    for ours, place in places.items():
        cells = pc.utf8_trim(columns[ours], ' \t\xa0\u3000\ufeff"')
        if not pc.any(pc.is_in(cells, pa.array(["", header.names[place]]))).as_py():
            return (columns, numbers) if len(table) == len(numbers) else None
    return None
