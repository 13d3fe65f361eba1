"""The backslash escapes of Spark, ClickHouse, MySQL and PostgreSQL."""

import re

import pyarrow as pa
import pyarrow.compute as pc

ESCAPED = re.compile(r"\\([^N])", re.DOTALL)
"""`\\N` stays as it is, since it marks a missing value."""
QUOTE, DELIMITER = "\x01", "\x02"
MEANINGS = {"t": "\t", "n": "\n", "r": "\r", "0": "", "b": "", "f": "", QUOTE: '"'}


def hidden(data: bytes, delimiter: str) -> bytes:
    """Replace escaped quotes and delimiters with marks, so that they neither quote nor divide."""
    parts = data.split(b"\\\\")
    for character, mark in ('"', QUOTE), (delimiter, DELIMITER):
        parts = [part.replace(f"\\{character}".encode(), f"\\{mark}".encode()) for part in parts]
    return b"\\\\".join(parts)


def undone(cells: pa.Array, delimiter: str) -> pa.Array:
    """Return the cells of `hidden` data as they were before they were escaped."""
    meanings, has_any = MEANINGS | {DELIMITER: delimiter}, pc.match_substring(cells, "\\")
    texts = cells.filter(has_any).to_pylist()
    plain = [ESCAPED.sub(lambda found: meanings.get(found[1], found[1]), text) for text in texts]
    return pc.replace_with_mask(cells, has_any, pa.array(plain, pa.string()))
