"""Stored formats, and the steps by which an older folder is read as the current version."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

Manifest = dict[str, Any]
Files = dict[str, bytes]


@dataclass(frozen=True)
class Migration:
    """The step from one version to the next. It runs in memory, and changes nothing on disk."""

    manifest: Callable[[Manifest], Manifest] = lambda manifest: manifest
    """Returns the next version's manifest."""
    files: Callable[[Manifest, Files], Files] = lambda manifest, files: files
    """Returns the next version's files of a model. It is given the stored manifest."""
    table: Callable[[str, pa.Table], pa.Table] = lambda name, table: table
    """Returns the next version of one Parquet file of prepared data, given its name."""


@dataclass(frozen=True)
class Format:
    kind: str
    """What the manifest and messages call a folder of this format."""
    migrations: tuple[Migration, ...] = ()
    """The step from version 1 to 2, then from 2 to 3, and so on. Adding one raises `version`."""

    @property
    def version(self) -> int:
        return 1 + len(self.migrations)
