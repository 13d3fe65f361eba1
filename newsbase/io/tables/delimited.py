"""CSV, TSV and other lines of text."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from newsbase.io.files import File
from newsbase.io.lines import MAX_LINE_BYTES, Chunk, Lines, Text
from newsbase.io.tables import escapes
from newsbase.io.tables.base import Table
from newsbase.io.tables.cells import HEADER_ROWS, columns_of, places_of
from newsbase.io.tables.layout import Field, Header, Headerless, Layout, find_header
from newsbase.io.tables.regular import read_regular
from newsbase.io.tables.rows import Rows
from newsbase.io.tables.values import TEXTS
from newsbase.reading import Reading

DELIMITERS = {",": "CSV", "\t": "TSV", ";": "CSV with semicolons", "|": "CSV with bars"}
csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))


def _rows(columns: dict[str, pa.Array], numbers: np.ndarray, chunk: Chunk) -> Rows:
    return Rows(columns, numbers, f"{chunk.text.file}, line", lambda: chunk.lines_before + 1)


@dataclass
class Delimited(Table):
    """A text table with a header and quoting."""

    file: File
    format: str
    header: Header
    text: Text
    delimiter: str
    start: int
    """The first byte after the header."""

    def parts(self, size: int) -> Iterator[Chunk]:
        return self.text.chunks(size, self.start, quoted=True)

    def _cells(self, lines: Lines) -> tuple[pa.Array, np.ndarray]:
        """Return each row's cells and line. A TSV's quotes are text if they would swallow a tab."""
        if b'"' in lines.data:
            source = io.StringIO(lines.data.decode().replace("\r\n", "\n"))
            reader = csv.reader(
                source, delimiter=self.delimiter, skipinitialspace=True, strict=True
            )
            records, starts = [], [0]
            try:
                for record in reader:
                    records.append(record)
                    starts.append(reader.line_num)
            except csv.Error:
                if self.delimiter != "\t":
                    cause = 'a quote is not closed, or one inside quotes is not doubled ("")'
                    if b'\\"' in lines.data and not self.text.backslashes:
                        cause += '. If it is written \\", give --escapes backslash'
                    raise lines.chunk.error(starts[-1], cause) from None
            else:
                cells = pa.array(records, TEXTS)
                swallowed = pc.match_substring_regex(cells.values, r"(?s)\t.*\n|\n.*\t")
                if self.delimiter != "\t" or not pc.any(swallowed).as_py():
                    return cells, np.array(starts[:-1], np.int64)
        return pc.split_pattern(lines.text, self.delimiter), lines.numbers

    def read(self, part: Chunk) -> Iterator[Rows]:
        lines = Lines(part)
        if self.text.backslashes:
            lines = Lines(replace(part, data=escapes.hidden(lines.data, self.delimiter)))
        if regular := read_regular(lines, self.delimiter, self.header):
            rows = _rows(*regular, part)
        else:
            cells, numbers = self._cells(lines)
            places = places_of(self.header)
            least = 1 + max(places.get(column, 0) for column in self.header.layout.in_every_row)
            columns, keep = columns_of(cells, self.header, least, padded=False)
            rows = _rows(columns, numbers, part).where(keep)
        if self.text.backslashes:
            plain = {n: escapes.undone(rows.columns[n], self.delimiter) for n in self.header.stored}
            rows = replace(rows, columns={**rows.columns, **plain})
        yield rows


def _unquoted(texts: pa.Array, all_quoted: pa.Array) -> pa.Array:
    """Remove the quotes that pandas or a spreadsheet added on saving, and keep a quotation's.

    Added quotes show by doubled quotes inside them, or by a quoted id in the same row.
    """
    if not pc.any(pc.starts_with(texts, '"')).as_py():
        return texts
    wrapped = pc.match_substring_regex(texts, '^"([^"]|"")*"$')
    added = pc.and_(wrapped, pc.or_(all_quoted, pc.match_substring(texts, '""')))
    inner = pc.replace_substring(pc.utf8_slice_codeunits(texts, 1, -1), '""', '"')
    return pc.if_else(added, inner, texts)


@dataclass
class Unheaded(Table):
    """A text table without a header, in one of the known `Headerless` forms."""

    file: File
    format: str
    header: Header
    text: Text
    least: int

    def parts(self, size: int) -> Iterator[Chunk]:
        return self.text.chunks(size)

    def read(self, part: Chunk) -> Iterator[Rows]:
        lines = Lines(part)
        if len(self.header.names) == 1:
            yield _rows({self.header.names[0]: lines.text}, lines.numbers, part)
            return
        cells = pc.split_pattern(lines.text, "\t")
        columns, keep = columns_of(cells, self.header, self.least, padded=True)
        if b'"' in lines.data:
            all_quoted = pc.match_substring_regex(lines.text, '^"[^\t]*"\t')
            columns |= {name: _unquoted(columns[name], all_quoted) for name in self.header.fields}
        yield _rows(columns, lines.numbers, part).where(keep)


def _split(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line.replace("\r", " ")], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _is_in(
    form: Headerless, layout: Layout, lines: list[str], file: File, reading: Reading
) -> bool:
    """Return whether the first line fits the form, and nothing suggests a header."""
    if len(form.columns) == 1:
        headers = [cells for each in DELIMITERS if len(cells := _split(lines[0], each)) > 1]
        if file.suffix in (".csv", ".tsv"):
            return False
    else:
        headers = [line.split("\t") for line in lines if not re.match(r"[^\t]*\d", line)]
    named = any(set(layout.fields(cells, reading)) & set(layout.required) for cells in headers)
    if named or not re.match(form.first_line, lines[0]):
        return False
    return form.fits is None or form.fits([line.split("\t") for line in lines])


def open_delimited(head: Lines, layouts: Sequence[Layout], reading: Reading) -> Table:
    text, lines = head.chunk.text, [line[:20_000] for line in head.text[:HEADER_ROWS].to_pylist()]
    for layout in layouts:
        for form in layout.headerless:
            if _is_in(form, layout, lines, text.file, reading):
                whole_line = len(form.columns) == 1
                read = [name for name in form.columns if whole_line or name in layout.columns]
                fields = {name: Field(name) for name in read}
                header = Header(layout, form.columns, fields, reading)
                return Unheaded(text.file, form.name, header, text, form.least)
    # A header of one cell is the same with any delimiter. Then the suffix decides.
    delimiters = sorted(DELIMITERS, key=lambda each: (each == "\t") != (text.file.suffix == ".tsv"))
    candidates = (_split(line, each) for line in lines for each in delimiters)
    number, header = find_header(candidates, layouts, reading, text.file)
    row, delimiter = number // len(delimiters), delimiters[number % len(delimiters)]
    start = head.chunk.stop - len(head.data) + int(head.offsets[head.numbers[row] + 1])
    return Delimited(text.file, DELIMITERS[delimiter], header, text, delimiter, start)
