"""Which files of a folder or zip hold data, and which subfolders are partitions of one table."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable

from newsbase.errors import InputError
from newsbase.io.files import File, open_zip
from newsbase.io.location import Location, Place

Path = tuple[str, ...]
NOT_DATA = re.compile(
    r"[._~].*|[A-Z]+\.txt|(?i:(readme|licen[cs]e).*|thumbs\.db|desktop\.ini|.*\$folder\$"
    r"|(.*[-_.])?(manifest|metadata|schema)(\.json)?|.*-manifest\.csv"
    r"|.*\.(md|partial|crc|md5|sha\d+|bak|tmp|ya?ml|sql|sh|py|ipynb|pdf|png|jpe?g|html))"
)
"""Matches the names of the side files that warehouses, people and their tools leave beside data."""
PLAIN_PARTITION = re.compile(r".+=.*|\d[\d_.:TZ -]*")
SET_ASIDE = re.compile(
    r"(?<![a-z])(backups?|bak|bkp|old|archived?|copy|te?mp|trash|staging|snapshot)(?![a-z])", re.I
)
TABLE_FORMATS = {
    "Delta Lake": (r"(.*/)?_delta_log/.*", "read_delta"),
    "Iceberg": (r"(.*/)?metadata/.*\.metadata\.json", "scan_iceberg"),
}
"""The files by which a table format shows, and the function of polars that reads it."""


def every_file(place: Place) -> dict[Path, File]:
    """Return the files in a folder or zip, sorted by their path there, or the one file."""
    location = Location.of(place)
    if location.is_folder():
        files = location.files(recursive=True)
        found = {posixpath.relpath(each.path, location.path): File(each) for each in files}
    elif not location.is_file():
        raise InputError(f"{location} does not exist.")
    elif location.name.lower().endswith(".zip"):
        with open_zip(location) as archive:
            members = [entry.filename for entry in archive.infolist() if not entry.is_dir()]
        found = {member: File(location, member) for member in members}
    else:
        found = {location.name: File(location)}
    return {tuple(path.split("/")): file for path, file in sorted(found.items())}


def contents(place: Place) -> dict[Path, File]:
    """Return those of `every_file` that hold data."""
    location, paths = Location.of(place), every_file(place)
    if list(paths.values()) == [File(location)]:
        return paths
    for name, (sign, function) in TABLE_FORMATS.items():
        if any(re.fullmatch(sign, "/".join(path)) for path in paths):
            raise InputError(
                f"{location} holds a table of {name}, whose files keep its deleted rows. Export "
                f"it as plain Parquet, or from Python pass polars.{function}(PATH) in its place."
            )
    paths = {
        path: file
        for path, file in paths.items()
        if not any(NOT_DATA.fullmatch(part) and "=" not in part[1:] for part in path[:-1])
        and not NOT_DATA.fullmatch(path[-1])
    }
    if not location.is_folder() and len({path[:-1][:1] for path in paths}) == 1:
        return {path[1:] or path: file for path, file in paths.items()}  # a zipped folder
    return paths


def partitions(paths: Iterable[Path]) -> set[Path]:
    """Return the folders that hold shards.

    Those are folders like `day=5` and `2026-01-05`. One like `day5` counts too, unless it is named
    as a backup is, lies beside folders of the first kind, or repeats a file that lies beside it.
    """
    inside: dict[Path, set[Path]] = defaultdict(set)
    for path in paths:
        for depth in range(len(path)):
            inside[path[:depth]].add(path[depth : depth + 2])
    found = set()
    for parent, entries in inside.items():
        folders = {entry[0] for entry in entries if len(entry) > 1}
        plain = set(filter(PLAIN_PARTITION.fullmatch, folders))
        copies = {entry[0] for entry in entries if entry[1:] in entries}
        numbered = {name for name in folders - copies if re.search(r"\d", name)}
        kept = plain or {name for name in numbered if not SET_ASIDE.search(name)}
        found |= {(*parent, name) for name in kept}
    return found


def named_folders(path: Path, partitioned: set[Path]) -> list[str]:
    """Return the folders on a file's path that are not partitions."""
    return [name for depth, name in enumerate(path[:-1], 1) if path[:depth] not in partitioned]


def shards(place: Place) -> list[File]:
    """Return the files of one table. Subfolders count only if they are partitions."""
    found = contents(place)
    partitioned = partitions(found)
    files = [file for path, file in found.items() if not named_folders(path, partitioned)]
    if not files:
        others = (
            f" Its folder {next(iter(found))[0]} is not read unless you name it." if found else ""
        )
        raise InputError(f"{place} holds no data files.{others}")
    return files
