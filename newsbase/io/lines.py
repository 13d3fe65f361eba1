"""Text files as chunks of whole lines, so that one big file can be parsed in parallel."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from newsbase.errors import InputError
from newsbase.io.files import File
from newsbase.reading import Reading

CHUNK_BYTES = 16 << 20
MAX_LINE_BYTES = 4 << 20


@dataclass(frozen=True)
class Text:
    """A text file and its encoding."""

    file: File
    encoding: str = "utf-8"
    backslashes: bool = False
    """Whether a backslash escapes the next character, so that `\\"` is no quote."""

    @staticmethod
    def of(file: File, reading: Reading) -> "Text":
        """Return the file with its encoding. One for all files must not garble a file in UTF-8."""
        encoding, path = reading.encoding, PurePosixPath(str(file))
        if not isinstance(encoding, str):
            encoding = next((encoding[name] for name in encoding if path.match(name)), "utf-8")
        text = Text(file, encoding, reading.escapes == "backslash")
        if isinstance(reading.encoding, str) and not text._is_utf8 and _is_unicode(file):
            raise InputError(
                f"{file} is valid UTF-8, which {encoding} would garble. Give each file that is in "
                f"{encoding} its own option, as in --encoding FILE={encoding}."
            )
        return text

    @property
    def not_utf8(self) -> str:
        name = PurePosixPath(str(self.file)).name
        return (
            f"the text is not UTF-8; name its encoding, as in --encoding gb18030, cp1252 or "
            f"utf-16, or for this file alone, --encoding {name}=gb18030"
        )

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
                raise InputError(
                    f"{self.file} is not in {self.encoding}. Name its encoding with --encoding, or "
                    f"give only other files that one, as in --encoding FILE={self.encoding}."
                ) from None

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
                data += stream.readline(MAX_LINE_BYTES)
                if quoted and self._toggles_quotes(data):
                    data += self._rest_of_record(stream)
                if not (length := skipped + len(data)):
                    return
                yield Chunk(self, start, start + length, None if ranges else data)
                if len(data) >= MAX_LINE_BYTES and b"\n" not in data[-MAX_LINE_BYTES:]:
                    return  # that chunk will be refused
                start += length

    def _toggles_quotes(self, data: bytes) -> bool:
        if self.backslashes:
            data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
        return bool(np.count_nonzero(np.frombuffer(data, np.uint8) == ord('"')) % 2)

    def _rest_of_record(self, stream: IO[bytes]) -> bytes:
        """Read until a quote closes. One that stays open past the limit counts as a stray one."""
        rest = bytearray()
        while len(rest) < MAX_LINE_BYTES and (line := stream.readline(MAX_LINE_BYTES)):
            rest += line
            if self._toggles_quotes(line):
                break
        return bytes(rest)


def _is_unicode(file: File) -> bool:
    """Return whether the file starts as valid UTF-8 that is more than ASCII."""
    with file.open() as stream:
        start = stream.read(MAX_LINE_BYTES)
    try:
        return b"\0" not in start and not codecs.utf_8_decode(start)[0].isascii()
    except UnicodeDecodeError:
        return False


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
            raise chunk.error(data.count(b"\n", 0, error.start), chunk.text.not_utf8) from None
        if (at := data.find(b"\0")) >= 0:
            raise chunk.error(data.count(b"\n", 0, at), chunk.text.not_utf8)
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
