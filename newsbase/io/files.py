"""Input files: plain, compressed or in a zip, alone or as the shards in a folder."""

import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import IO, Any

import pyarrow as pa

from newsbase.errors import InputError
from newsbase.io.location import Location, Place

CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
EXPANSION = 5
"""A compressed file is taken to hold this many times its size."""
READ_BYTES = 8 << 20
"""A decompressor asks for 64 KB at a time, and in an object store each read is a request."""
PARTITION = re.compile(r".*[=\d].*")
"""Matches a folder of shards, such as `date=2026-01-05` or `day1`, but not `train` or `old`."""
NOT_DATA = re.compile(r"[._~].*|(?i:readme|licen[cs]e).*|[A-Z]+\.txt|.*\.(md|partial|crc)")


@dataclass(frozen=True)
class File:
    location: Location
    member: str | None = None
    """The file's name inside the zip at `location`, if it is in one."""

    def __str__(self) -> str:
        return f"{self.location}/{self.member}" if self.member else str(self.location)

    @property
    def _name(self) -> tuple[str, str | None]:
        name = (self.member or self.location.name).lower()
        stem, last = posixpath.splitext(name)
        return (stem, CODECS[last]) if last in CODECS else (name, None)

    @property
    def suffix(self) -> str:
        """The suffix in lower case, ignoring any for compression: `.csv` for `A.CSV.gz`."""
        return posixpath.splitext(self._name[0])[1]

    @property
    def is_plain(self) -> bool:
        """Whether it is neither compressed nor zipped, so that any range can be read directly."""
        return not (self.member or self._name[1])

    @property
    def size(self) -> int:
        """About how many bytes it holds when unpacked."""
        if self.member:
            with _open_zip(self.location) as archive:
                stored = archive.getinfo(self.member).file_size
        else:
            stored = self.location.info.size
        packed = self._name[1] or self.suffix in (".parquet", ".pq", ".xlsx")
        return stored * EXPANSION if packed else stored

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with ExitStack() as stack:
            stream: Any
            if self.member:
                archive = stack.enter_context(_open_zip(self.location))
                stream = stack.enter_context(archive.open(self.member))
            else:
                stream = stack.enter_context(self.location.open())
            if codec := self._name[1]:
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
def _open_zip(location: Location) -> Iterator[zipfile.ZipFile]:
    try:
        with location.open() as file, zipfile.ZipFile(file) as archive:
            yield archive
    except (zipfile.BadZipFile, pa.ArrowInvalid) as error:
        raise InputError(f"{location} is not a whole zip file: {error}.") from None


def contents(place: Place) -> dict[tuple[str, ...], File]:
    """Return the data files in a folder or zip, sorted by their path there, or the one file."""
    location = Location.of(place)
    if location.is_folder():
        files = location.files(recursive=True)
        found = {posixpath.relpath(each.path, location.path): File(each) for each in files}
    elif not location.is_file():
        raise InputError(f"{location} does not exist.")
    elif location.name.lower().endswith(".zip"):
        with _open_zip(location) as archive:
            members = [entry.filename for entry in archive.infolist() if not entry.is_dir()]
        found = {member: File(location, member) for member in members}
    else:
        return {(location.name,): File(location)}
    paths = {tuple(path.split("/")): file for path, file in sorted(found.items())}
    paths = {path: file for path, file in paths.items() if not any(map(NOT_DATA.fullmatch, path))}
    if not location.is_folder() and len({path[:-1][:1] for path in paths}) == 1:
        return {path[1:] or path: file for path, file in paths.items()}  # a zipped folder
    return paths


def shards(place: Place) -> list[File]:
    """Return the files of one table. Subfolders count only if they are partitions."""
    found = contents(place).items()
    files = [file for path, file in found if all(map(PARTITION.fullmatch, path[:-1]))]
    if not files:
        raise InputError(f"{place} holds no data files.")
    return files
