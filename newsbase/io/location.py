"""A local path or an object-store URI, behind one small interface."""

import os
import posixpath
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import pyarrow as pa
from pyarrow import fs

from newsbase.errors import InputError


@dataclass(frozen=True)
class Location:
    filesystem: fs.FileSystem
    path: str
    label: str
    """The path as the user typed it, for messages."""

    @staticmethod
    def of(where: "str | os.PathLike[str] | Location") -> "Location":
        if isinstance(where, Location):
            return where
        label = os.fspath(where)
        if "://" not in label:
            return Location(fs.LocalFileSystem(), os.path.abspath(os.path.expanduser(label)), label)
        try:
            filesystem, path = fs.FileSystem.from_uri(label)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"Cannot open {label}: {error}") from None
        return Location(filesystem, path.rstrip("/"), label.partition("?")[0])

    def __str__(self) -> str:
        return self.label

    def __truediv__(self, name: str) -> "Location":
        return Location(self.filesystem, f"{self.path}/{name}", posixpath.join(self.label, name))

    def beside(self, suffix: str) -> "Location":
        """Return the sibling whose name is this one's plus `suffix`."""
        return Location(self.filesystem, self.path + suffix, self.label.rstrip("/") + suffix)

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, fs.LocalFileSystem)

    @property
    def is_s3(self) -> bool:
        """S3 needs no folders, and making one takes rights to the whole bucket."""
        return self.filesystem.type_name == "s3"

    def is_same(self, other: "Location") -> bool:
        """Return whether both name one file, if only through a link."""
        if self.is_local and other.is_local:
            return self.is_file() and other.is_file() and os.path.samefile(self.path, other.path)
        return (self.filesystem.type_name, self.path) == (other.filesystem.type_name, other.path)

    @property
    def info(self) -> fs.FileInfo:
        return self.filesystem.get_file_info(self.path)

    def is_file(self) -> bool:
        return self.info.type == fs.FileType.File

    def is_folder(self) -> bool:
        return self.info.type == fs.FileType.Directory

    def files(self, recursive: bool = False) -> list["Location"]:
        return self._entries(fs.FileType.File, recursive)

    def folders(self) -> list["Location"]:
        return self._entries(fs.FileType.Directory, recursive=False)

    def _entries(self, kind: fs.FileType, recursive: bool) -> list["Location"]:
        found = self.filesystem.get_file_info(fs.FileSelector(self.path, recursive=recursive))
        paths = sorted(entry.path for entry in found if entry.type == kind)
        return [self / posixpath.relpath(path, self.path) for path in paths]

    def open(self) -> pa.NativeFile:
        if not self.is_file():
            cause = "is a folder, not a file" if self.is_folder() else "does not exist"
            raise InputError(f"{self} {cause}.")
        return self.filesystem.open_input_file(self.path)

    def read(self) -> bytes:
        with self.open() as file:
            return file.read()

    @contextmanager
    def replace(self) -> Iterator[pa.NativeFile]:
        """Write the file somewhere else, and put it here only once it is whole."""
        if self.is_folder():
            raise InputError(f"{self} is a folder; name a file to write.")
        if self.is_s3:  # an upload appears all at once, but S3 cannot move over 5 GB
            with tempfile.NamedTemporaryFile(prefix="newsdesk-") as draft:
                with pa.OSFile(draft.name, "wb") as file:
                    yield file
                fs.copy_files(draft.name, self.path, destination_filesystem=self.filesystem)
            return
        partial = self.beside(f".{uuid.uuid4().hex[:8]}.partial").path
        self.filesystem.create_dir(posixpath.dirname(self.path))
        try:
            with self.filesystem.open_output_stream(partial, compression=None) as file:
                yield file
            self.filesystem.move(partial, self.path)
        except BaseException:
            with suppress(OSError):
                self.filesystem.delete_file(partial)
            raise

    def write(self, data: bytes) -> None:
        with self.replace() as file:
            file.write(data)

    def remove_folder(self) -> None:
        with suppress(FileNotFoundError):
            self.filesystem.delete_dir(self.path)


Place = str | os.PathLike[str] | Location
