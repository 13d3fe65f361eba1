"""Text files as chunks of whole lines, so that one big file can be parsed in parallel."""

import codecs
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from newsbase.errors import InputError
from newsbase.location import Location

CHUNK_BYTES = 16 << 20
MAX_LINE_BYTES = 4 << 20


@dataclass(frozen=True)
class TextFile:
    """A UTF-8 file, or one member of a zip."""

    location: Location
    member: str | None = None

    def __str__(self) -> str:
        return f"{self.location}/{self.member}" if self.member else str(self.location)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self.location.open() as file:
            if self.member is None:
                yield file
            else:
                with open_zip(self.location) as archive, archive.open(self.member) as member:
                    yield member

    def chunks(self, size: int = CHUNK_BYTES) -> Iterator["Chunk"]:
        """A plain file gives byte ranges without being read; a zip member has to be inflated."""
        with self.open() as file:
            start = 0
            if self.member:
                while data := file.read(size) + file.readline(MAX_LINE_BYTES):
                    yield Chunk(self, start, start + len(data), data)
                    start += len(data)
                return
            total = self.location.info.size
            while start < total:
                stop = min(start + size, total)
                file.seek(stop)
                newline = file.read(MAX_LINE_BYTES).find(b"\n")
                # With no newline in reach this is the file's end, or a line that Lines refuses.
                stop = stop + newline + 1 if newline >= 0 else min(stop + MAX_LINE_BYTES, total)
                yield Chunk(self, start, stop)
                start = stop


@contextmanager
def open_zip(location: Location) -> Iterator[zipfile.ZipFile]:
    try:
        with location.open() as file, zipfile.ZipFile(file) as archive:
            yield archive
    except zipfile.BadZipFile as error:
        raise InputError(f"{location} is not a whole zip file: {error}.") from None


@dataclass(frozen=True)
class Chunk:
    file: TextFile
    start: int
    stop: int
    data: bytes | None = None

    def read(self) -> bytes:
        if self.data is not None:
            return self.data
        with self.file.location.open() as file:
            return file.read_at(self.stop - self.start, self.start)

    def error(self, line: int, cause: str) -> InputError:
        """Blame this chunk's `line`th line. Only now are the lines before the chunk counted."""
        with self.file.open() as file:
            for done in range(0, self.start, CHUNK_BYTES):
                line += file.read(min(CHUNK_BYTES, self.start - done)).count(b"\n")
        return InputError(f"{self.file}, line {line + 1}: {cause}.")


class Lines:
    """A chunk's lines, less the blank ones."""

    def __init__(self, chunk: Chunk) -> None:
        self.chunk = chunk
        data = chunk.read().removeprefix(codecs.BOM_UTF8)
        try:
            whole = data.decode()
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start)
            raise chunk.error(line, "the text is not UTF-8; save the file as UTF-8") from None
        if "\n" not in whole and "\r" in whole.strip():
            raise chunk.error(0, "lines end in a bare CR; save the file with LF or CRLF")
        lines = pc.utf8_rtrim(pc.split_pattern(pa.array([whole]), "\n").flatten(), "\r")
        filled = pc.match_substring_regex(lines, r"\S")
        self.text: pa.Array = lines.filter(filled)
        self._index = np.flatnonzero(filled)
        self.refuse(
            pc.greater_equal(pc.binary_length(self.text), MAX_LINE_BYTES),
            f"the line is longer than the limit of {MAX_LINE_BYTES >> 20} MB",
        )
        self.refuse(
            pc.match_substring(self.text, "\0"), "the text is not UTF-8; save the file as UTF-8"
        )

    def __len__(self) -> int:
        return len(self.text)

    @property
    def positions(self) -> np.ndarray:
        """Numbers that rise through the file, with gaps, and so restore its order."""
        return self.chunk.start + self._index

    def error(self, row: int, cause: str) -> InputError:
        return self.chunk.error(int(self._index[row]), cause)

    def refuse(self, bad: object, cause: str, values: pa.Array | None = None) -> None:
        """Raise for the first row marked `bad`. Its entry in `values` fills `{}` in the cause."""
        rows = np.flatnonzero(np.asarray(bad))
        if len(rows):
            shown = cause if values is None else cause.format(str(values[rows[0]])[:60])
            raise self.error(rows[0], shown)
