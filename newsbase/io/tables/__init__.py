"""Tables in any format, read in pieces that can be parsed in parallel."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from newsbase.errors import InputError
from newsbase.io.files import File
from newsbase.io.frames import Frame
from newsbase.io.lines import CHUNK_BYTES, Lines, Text
from newsbase.io.location import Location
from newsbase.io.tables.base import Piece, Table
from newsbase.io.tables.delimited import open_delimited
from newsbase.io.tables.in_memory import InMemory
from newsbase.io.tables.json_lines import JsonLines
from newsbase.io.tables.layout import Headerless, Layout
from newsbase.io.tables.parquet import Parquet
from newsbase.io.tables.rows import Rows
from newsbase.io.tables.workbook import open_workbook
from newsbase.reading import Reading

__all__ = [
    "Headerless",
    "Layout",
    "Piece",
    "Rows",
    "Table",
    "open_tables",
    "parse_start",
    "paths_of",
    "pieces",
    "size_of",
]

HEAD_BYTES = 1 << 18


def _open(file: File | Frame, layouts: Sequence[Layout], reading: Reading) -> Sequence[Table]:
    if isinstance(file, Frame):
        return [InMemory(file, layouts, reading)]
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


def open_tables(
    files: Sequence[File | Frame], layouts: Sequence[Layout], reading: Reading
) -> list[Table]:
    """Return a table per file or sheet, each in the first of the layouts that fits it."""
    tables = [table for file in files for table in _open(file, layouts, reading)]
    if not tables:
        raise InputError(f"{files[0]} is empty.")
    return tables


def pieces(tables: Iterable[Table], size: int = CHUNK_BYTES) -> Iterator[Piece]:
    """Cut the tables into pieces of about `size` bytes, in order."""
    parts = ((table, part) for table in tables for part in table.parts(size))
    return (Piece(table, part, number) for number, (table, part) in enumerate(parts))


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
