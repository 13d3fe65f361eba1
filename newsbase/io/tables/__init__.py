"""Tables in any format, read in pieces that can be parsed in parallel."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice

from newsbase.errors import InputError
from newsbase.io.files import CODECS, File
from newsbase.io.frames import Frame
from newsbase.io.lines import Lines, Text
from newsbase.io.location import Location
from newsbase.io.tables.base import HEAD_BYTES, Piece, Table, pieces, scan
from newsbase.io.tables.conditions import check_nested_fields, filtered
from newsbase.io.tables.delimited import open_delimited
from newsbase.io.tables.in_memory import InMemory
from newsbase.io.tables.json_objects import JsonArray, JsonLines, is_json_array
from newsbase.io.tables.layout import Headerless, Layout
from newsbase.io.tables.parquet import Parquet
from newsbase.io.tables.rows import Rows
from newsbase.io.tables.workbook import open_workbook
from newsbase.reading import Reading, conditions

__all__ = [
    "HEAD_BYTES",
    "Headerless",
    "Layout",
    "Piece",
    "Rows",
    "Table",
    "open_tables",
    "open_unfiltered",
    "parse_start",
    "paths_of",
    "pieces",
    "scan",
    "size_of",
]


def _open(file: File | Frame, layouts: Sequence[Layout], reading: Reading) -> Sequence[Table]:
    if isinstance(file, Frame):
        return [InMemory(file, layouts, reading)]
    if file.is_parquet:
        return [Parquet(file, layouts, reading)]
    if file.suffix == ".xlsx":
        return open_workbook(file, layouts, reading)
    if file.suffix in (".xls", ".ods", ".numbers"):
        raise InputError(f"{file}: this kind of spreadsheet is not read. Save it as .xlsx.")
    if file.signature not in (None, *CODECS.values()):
        raise InputError(f"{file}: {file.signature} is not read. Export it as Parquet or CSV.")
    text = Text.of(file, reading)
    if is_json_array(text):
        return [JsonArray(text, layouts, reading)]
    head = next(filter(len, map(Lines, text.chunks(HEAD_BYTES))), None)
    if head is None:
        return []
    first = head.text[0].as_py().replace(" ", "")
    if file.suffix in (".json", ".jsonl", ".ndjson") or first.startswith('{"'):
        return [JsonLines(head, layouts, reading)]
    return [open_delimited(head, layouts, reading)]


def open_unfiltered(
    files: Sequence[File | Frame], layouts: Sequence[Layout], reading: Reading
) -> list[Table]:
    """Return a table per file or sheet, each in the first of the layouts that fits it."""
    tables = [table for file in files for table in _open(file, layouts, reading)]
    if not tables:
        raise InputError(f"{files[0]} is empty.")
    check_nested_fields(tables)
    return tables


def open_tables(
    files: Sequence[File | Frame], layouts: Sequence[Layout], reading: Reading
) -> list[Table]:
    """Return the tables of `open_unfiltered`, with only the rows that `reading.where` keeps."""
    return filtered(open_unfiltered(files, layouts, reading), conditions(reading.where))


def size_of(tables: Iterable[Table]) -> int:
    """Return about how many bytes the tables hold when unpacked."""
    return sum(file.size for file in {str(table.file): table.file for table in tables}.values())


def paths_of(tables: Iterable[Table]) -> list[Location]:
    """Return the files on disk that hold the tables."""
    return [table.file.location for table in tables if isinstance(table.file, File)]


def parse_start(tables: Sequence[Table], parser: Callable[[Rows, Table], object]) -> None:
    """Parse only the first rows, to raise at once any mistake that they show."""
    for piece in islice(pieces(tables, HEAD_BYTES), 1):
        next(piece.parse(parser), None)
