"""The file system that Ray Train and Ray Tune are given for their own files."""

from typing import Any

from pyarrow import fs

from newsbase.io.location import Location


class _WithoutFolders:
    """Passes everything on but the making of folders."""

    def __init__(self, inner: fs.FileSystem) -> None:
        self.inner = inner

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "inner"), name.removesuffix("_selector"))

    def __reduce__(self) -> tuple[type, tuple[fs.FileSystem]]:
        return _WithoutFolders, (self.inner,)

    def get_type_name(self) -> str:
        return self.inner.type_name

    def create_dir(self, path: str, recursive: bool) -> None:
        pass

    def open_output_stream(self, path: str, metadata: Any) -> Any:
        return self.inner.open_output_stream(path, compression=None, metadata=metadata)

    def open_input_stream(self, path: str) -> Any:
        return self.inner.open_input_stream(path, compression=None)


fs.FileSystemHandler.register(_WithoutFolders)


def filesystem_for_ray(location: Location) -> fs.FileSystem:
    """S3 needs no folders, and making one takes rights to the whole bucket. Ray makes them."""
    is_s3 = location.filesystem.type_name == "s3"
    return fs.PyFileSystem(_WithoutFolders(location.filesystem)) if is_s3 else location.filesystem
