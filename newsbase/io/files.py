"""Input files: plain, compressed or in a zip."""

import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import IO, Any
from urllib.parse import unquote

import pyarrow as pa

from newsbase.errors import InputError
from newsbase.io.location import Location

CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
EXPANSION = 5
"""A compressed file is taken to hold this many times its size."""
READ_BYTES = 8 << 20
"""A decompressor asks for 64 KB at a time, and in an object store each read is a request."""
SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "bz2": rb"BZh\d(1AY&SY|\x17rE8P)",
    "zstd": rb"\x28\xb5\x2f\xfd",
    "Parquet": rb"PAR1[\0-\x1f]",
    "Avro": rb"Obj\x01",
    "ORC": rb"ORC[\0-\x08\n\x0b-\x1f].*\0",
    "xz": rb"\xfd7zXZ",
    "SQLite": rb"SQLite format 3\0",
    "Arrow IPC": rb"ARROW1\0",
}
"""The first bytes by which binary formats declare themselves. Warehouses often write no suffix."""


@dataclass(frozen=True)
class File:
    location: Location
    member: str | None = None
    """The file's name inside the zip at `location`, if it is in one."""

    def __str__(self) -> str:
        return f"{self.location}/{self.member}" if self.member else str(self.location)

    @cached_property
    def signature(self) -> str | None:
        """The one of SIGNATURES that it begins with."""
        with self._stored() as stream:
            start = stream.read(32)
        return next((k for k, sign in SIGNATURES.items() if re.match(sign, start, re.S)), None)

    @property
    def _codec(self) -> str | None:
        return self.signature if self.signature in CODECS.values() else None

    @property
    def suffix(self) -> str:
        """The suffix in lower case, ignoring any for compression: `.csv` for `A.CSV.gz`."""
        stem, last = posixpath.splitext((self.member or self.location.name).lower())
        return posixpath.splitext(stem)[1] if last in CODECS else last

    @property
    def is_parquet(self) -> bool:
        return self.signature == "Parquet" or self.suffix in (".parquet", ".pq")

    @property
    def is_plain(self) -> bool:
        """Whether it is neither compressed nor zipped, so that any range can be read directly."""
        return not (self.member or self._codec)

    @property
    def folder_columns(self) -> dict[str, str]:
        """The values that the folders around it give to all its rows, such as `day=2026-01-05`."""
        folders = (self.member or self.location.path).split("/")[:-1]
        inner = takewhile(lambda name: "=" in name or name.isdigit(), reversed(folders))
        return {unquote(k): unquote(v) for k, _, v in (f.partition("=") for f in inner) if v}

    @property
    def size(self) -> int:
        """About how many bytes it holds when unpacked."""
        if self.member:
            with open_zip(self.location) as archive:
                stored = archive.getinfo(self.member).file_size
        else:
            stored = self.location.info.size
        packed = self._codec or self.is_parquet or self.suffix == ".xlsx"
        return stored * EXPANSION if packed else stored

    @contextmanager
    def _stored(self) -> Iterator[Any]:
        if self.member:
            with open_zip(self.location) as archive, archive.open(self.member) as stream:
                yield stream
        else:
            with self.location.open() as stream:
                yield stream

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self._stored() as stream:
            if codec := self._codec:
                stream = pa.CompressedInputStream(pa.input_stream(stream, None, READ_BYTES), codec)
            try:
                yield io.BufferedReader(stream)
            except (OSError, zlib.error) as error:
                raise InputError(f"{self} cannot be read: {error}.") from None

    def random_access(self) -> pa.NativeFile:
        if self.is_plain:
            return self.location.open()
        with self.open() as stream:
            return pa.BufferReader(stream.read())


@contextmanager
def open_zip(location: Location) -> Iterator[zipfile.ZipFile]:
    try:
        with location.open() as file, zipfile.ZipFile(file) as archive:
            yield archive
    except (zipfile.BadZipFile, pa.ArrowInvalid) as error:
        raise InputError(f"{location} is not a whole zip file: {error}.") from None
