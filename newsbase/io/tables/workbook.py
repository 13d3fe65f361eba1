"""Excel workbooks. Every sheet that has the required columns is read."""

import io
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import fastexcel
import numpy as np
import polars as pl
import pyarrow as pa

from newsbase.errors import InputError
from newsbase.io.files import File
from newsbase.io.tables.base import Table
from newsbase.io.tables.cells import HEADER_ROWS, columns_of
from newsbase.io.tables.layout import Header, Layout, find_header
from newsbase.io.tables.rows import Rows
from newsbase.io.tables.values import TEXTS
from newsbase.reading import Reading

MAX_BYTES = 1 << 30
ROWS_PER_PART = 20_000


@dataclass
class Sheet(Table):
    file: File
    format: str
    header: Header
    name: str
    header_row: int
    skipped: list[str]
    """The workbook's sheets that lack the required columns."""

    def parts(self, size: int) -> Iterator[tuple[pa.Array, int]]:
        cells = _cells(_workbook(self.file), self.name)
        for start in range(self.header_row + 1, len(cells), ROWS_PER_PART):
            yield pa.concat_arrays([cells[start : start + ROWS_PER_PART]]), start

    def read(self, part: tuple[pa.Array, int]) -> Iterator[Rows]:
        cells, start = part
        columns, keep = columns_of(cells, self.header, 0, padded=True)
        source = f"{self.file}, sheet {self.name}, row"
        yield Rows(columns, np.arange(len(cells)), source, lambda: start + 1).where(keep)


def _workbook(file: File) -> fastexcel.ExcelReader:
    try:
        with file.open() as stream:
            data = stream.read()
        if sum(each.file_size for each in zipfile.ZipFile(io.BytesIO(data)).infolist()) > MAX_BYTES:
            raise InputError(f"{file} unpacks to more than the limit of 1 GB. Save it as CSV.")
        return fastexcel.read_excel(data)
    except (zipfile.BadZipFile, fastexcel.FastExcelError) as error:
        raise InputError(f"{file} is not a whole .xlsx file: {error}.") from None


def _cells(workbook: fastexcel.ExcelReader, name: str, rows: int | None = None) -> pa.Array:
    sheet = workbook.load_sheet(name, header_row=None, skip_rows=0, n_rows=rows, dtypes="string")
    if not sheet.width:
        return pa.array([], TEXTS)
    lists = sheet.to_polars().select(pl.concat_list(pl.all().fill_null("")))
    return lists.to_series().to_arrow().cast(TEXTS)


def open_workbook(file: File, layouts: Sequence[Layout], reading: Reading) -> list[Sheet]:
    workbook, sheets, errors = _workbook(file), [], []
    skipped: list[str] = []
    for name in workbook.sheet_names:
        top = [
            [cell.strip() for cell in row] for row in _cells(workbook, name, HEADER_ROWS).tolist()
        ]
        try:
            row, header = find_header(top, layouts, reading, file, f"{file}, sheet {name},")
            sheets.append(Sheet(file, f"Excel, sheet {name}", header, name, row, skipped))
        except InputError as error:
            errors.append(error)
            skipped.append(name)
    if errors and not sheets:
        raise errors[0]
    return sheets
