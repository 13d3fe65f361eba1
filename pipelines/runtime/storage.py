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
    """Ray makes folders, which a policy for one prefix of S3 forbids."""
    inner = location.filesystem
    return fs.PyFileSystem(_WithoutFolders(inner)) if location.is_s3 else inner
