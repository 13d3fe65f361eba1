"""Tables in any format, read in pieces that can be parsed in parallel."""

from collections.abc import Iterable, Iterator, Sequence

from newsbase.errors import InputError
from newsbase.files import File
from newsbase.lines import CHUNK_BYTES, Lines, Text
from newsbase.reading import Reading
from newsbase.tables.base import Piece, Table
from newsbase.tables.delimited import open_delimited
from newsbase.tables.json_lines import JsonLines
from newsbase.tables.layout import Headerless, Layout
from newsbase.tables.parquet import Parquet
from newsbase.tables.rows import Rows
from newsbase.tables.workbook import open_workbook

__all__ = ["Headerless", "Layout", "Piece", "Rows", "Table", "open_tables", "pieces"]

HEAD_BYTES = 1 << 18


def _open(file: File, layouts: Sequence[Layout], reading: Reading) -> Sequence[Table]:
    if file.suffix == ".xlsx":
        return open_workbook(file, layouts, reading)
    if file.suffix in (".xls", ".ods", ".numbers"):
        raise InputError(f"{file}: this kind of spreadsheet is not read. Save it as .xlsx.")
    if file.suffix in (".parquet", ".pq"):
        return [Parquet(file, layouts, reading)]
    text = Text(file, reading.encoding)
    head = next(filter(len, map(Lines, text.chunks(HEAD_BYTES))), None)
    if head is None:
        return []
    first = head.text[0].as_py().replace(" ", "")
    if file.suffix in (".json", ".jsonl", ".ndjson") or first.startswith('{"'):
        return [JsonLines(head, layouts, reading)]
    return [open_delimited(head, layouts, reading)]


def open_tables(files: Sequence[File], layouts: Sequence[Layout], reading: Reading) -> list[Table]:
    """A table per file or sheet, each in the first of the layouts that fits it."""
    tables = [table for file in files for table in _open(file, layouts, reading)]
    if not tables:
        raise InputError(f"{files[0]} is empty.")
    return tables


def pieces(tables: Iterable[Table], size: int = CHUNK_BYTES) -> Iterator[Piece]:
    """Of about `size` bytes each, in order."""
    parts = ((table, part) for table in tables for part in table.parts(size))
    return (Piece(table, part, number) for number, (table, part) in enumerate(parts))
