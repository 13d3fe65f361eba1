"""Text files as chunks of whole lines, so that one big file can be parsed in parallel."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from newsbase.errors import InputError
from newsbase.io.files import File

CHUNK_BYTES = 16 << 20
MAX_LINE_BYTES = 4 << 20
NOT_UTF8 = "the text is not UTF-8; name its encoding, as in --encoding gb18030, cp1252 or utf-16"


@dataclass(frozen=True)
class Text:
    """A text file and its encoding."""

    file: File
    encoding: str = "utf-8"

    @property
    def _is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig")

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Open the file as a stream of UTF-8, whatever its encoding."""
        with self.file.open() as stream:
            try:
                if not self._is_utf8:
                    recoded = pa.transcoding_input_stream(
                        pa.PythonFile(stream, "r"), self.encoding, "utf-8"
                    )
                    stream = io.BufferedReader(recoded)
                yield stream
            except UnicodeError:
                cause = f"is not in {self.encoding}; name its encoding with --encoding"
                raise InputError(f"{self.file} {cause}.") from None

    def chunks(
        self, size: int = CHUNK_BYTES, start: int = 0, quoted: bool = False
    ) -> Iterator["Chunk"]:
        """Cut the file into chunks of whole lines.

        A chunk of a plain UTF-8 file is only a byte range, which a worker reads itself. With
        `quoted`, no chunk ends between quotes, and so the file has to be scanned.
        """
        ranges = self.file.is_plain and self._is_utf8
        with self.open() as stream:
            stream.read(start)
            total = self.file.location.info.size
            while True:
                skipped = min(size, total - start) if ranges and not quoted else 0
                if skipped:
                    stream.seek(start + skipped)
                data = b"" if skipped else stream.read(size)
                data += _rest_of_record(stream, quoted and data.count(b'"') % 2 == 1, quoted)
                if not (length := skipped + len(data)):
                    return
                yield Chunk(self, start, start + length, None if ranges else data)
                if len(data) >= MAX_LINE_BYTES and b"\n" not in data[-MAX_LINE_BYTES:]:
                    return  # that chunk will be refused
                start += length


def _rest_of_record(stream: IO[bytes], in_quotes: bool, quoted: bool) -> bytes:
    """Read to the end of a record. A quote that stays open past the limit counts as a stray one."""
    rest = bytearray()
    while len(rest) < MAX_LINE_BYTES and (line := stream.readline(MAX_LINE_BYTES)):
        rest += line
        in_quotes ^= quoted and line.count(b'"') % 2 == 1
        if not in_quotes:
            break
    return bytes(rest)


@dataclass(frozen=True)
class Chunk:
    """Whole lines of a text file, by their byte range."""

    text: Text
    start: int
    stop: int
    data: bytes | None = None

    def read(self) -> bytes:
        if self.data is not None:
            return self.data
        with self.text.file.location.open() as file:
            return file.read_at(self.stop - self.start, self.start)

    @cached_property
    def lines_before(self) -> int:
        """The number of lines before the chunk. It takes a scan, so only messages ask for it."""
        with self.text.open() as stream:
            sizes = (min(CHUNK_BYTES, self.start - at) for at in range(0, self.start, CHUNK_BYTES))
            return sum(stream.read(size).count(b"\n") for size in sizes)

    def error(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.text.file}, line {self.lines_before + line + 1}: {cause}.")


class Lines:
    """A chunk's lines, checked, and without the blank ones."""

    def __init__(self, chunk: Chunk) -> None:
        self.chunk = chunk
        self.data = data = chunk.read().removeprefix(codecs.BOM_UTF8)
        try:
            if not data.isascii():
                data.decode()
        except UnicodeDecodeError as error:
            raise chunk.error(data.count(b"\n", 0, error.start), NOT_UTF8) from None
        if (at := data.find(b"\0")) >= 0:
            raise chunk.error(data.count(b"\n", 0, at), NOT_UTF8)
        if b"\n" not in data and b"\r" in data.strip():
            raise chunk.error(0, "lines end in a bare CR; save the file with LF or CRLF")
        ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")) + 1
        offsets = np.concatenate([[0], ends, [len(data)]]).astype(np.int32)
        if len(long := np.flatnonzero(np.diff(offsets) >= MAX_LINE_BYTES)):
            cause = f"the line is longer than the limit of {MAX_LINE_BYTES >> 20} MB"
            raise chunk.error(long[0], cause)
        lines = pa.StringArray.from_buffers(len(ends) + 1, *map(pa.py_buffer, (offsets, data)))
        self.offsets = offsets
        self.numbers = np.flatnonzero((np.diff(offsets) > 0) & ~np.asarray(pc.utf8_is_space(lines)))
        """Each line's number within the chunk, from 0."""
        text, count = pc.ascii_rtrim(lines, "\r\n"), len(self.numbers)
        no_gaps = not count or self.numbers[-1] == count - 1
        self.text: pa.Array = text[:count] if no_gaps else text.take(self.numbers)

    def __len__(self) -> int:
        return len(self.text)

    def error(self, row: int, cause: str) -> InputError:
        return self.chunk.error(int(self.numbers[row]), cause)
