"""Model folders and prepared data: a manifest, and the files that it names.

Object stores cannot rename a folder. So each save writes its files into a fresh subfolder and
replaces `manifest.json` last: a reader finds the whole old folder or the whole new one.
"""

import hashlib
import json
import re
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from newsbase.errors import InputError
from newsbase.location import Location, Place

MANIFEST = "manifest.json"
SUBFOLDER = re.compile(r"files-[0-9a-f]{12}")
ABANDONED_SECONDS = 24 * 3600
"""A subfolder that no manifest names may belong to a save in progress, but not after this long."""


@dataclass(frozen=True)
class Format:
    kind: str
    version: int


def digest(*parts: bytes | str) -> str:
    """A short name for some content."""
    total = hashlib.sha256()
    for part in parts:
        total.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return total.hexdigest()[:16]


def read_manifest(place: Place) -> dict[str, Any] | None:
    """The manifest, or None if there is none of ours."""
    location = Location.of(place)
    if not (location.is_folder() and (location / MANIFEST).is_file()):
        return None
    try:
        manifest = json.loads((location / MANIFEST).read())
    except ValueError as error:
        raise InputError(f"{location / MANIFEST} is damaged: {error}") from None
    ours = isinstance(manifest, dict) and {"kind", "format_version"} <= manifest.keys()
    return manifest if ours else None


class Folder:
    """A saved folder whose kind, format version and file sizes have been checked."""

    def __init__(self, place: Place, expected: Format) -> None:
        self.location = location = Location.of(place)
        manifest = read_manifest(location)
        if manifest is None:
            exists = location.is_folder() or location.is_file()
            cause = f"it has no Newsdesk {MANIFEST}" if exists else "it does not exist"
            raise InputError(f"{location} is not a {expected.kind}: {cause}.")
        if manifest["kind"] != expected.kind:
            raise InputError(f"{location} is a {manifest['kind']}, not a {expected.kind}.")
        if manifest["format_version"] != expected.version:
            raise InputError(
                f"{location} has format version {manifest['format_version']}, and this release "
                f"reads version {expected.version}. Upgrade Newsdesk."
            )
        self.manifest = manifest
        for name, entry in manifest["files"].items():
            if (self / name).info.size != entry["bytes"]:
                raise InputError(f"{self / name} is missing or truncated. Copy {location} again.")

    def __truediv__(self, name: str) -> Location:
        return self.location / self.manifest["subfolder"] / name

    def read(self, name: str) -> bytes:
        data = (self / name).read()
        if digest(data) != self.manifest["files"][name]["digest"]:
            raise InputError(f"{self / name} is damaged. Copy {self.location} again.")
        return data

    def read_all(self, prefix: str = "") -> dict[str, bytes]:
        names = [name for name in self.manifest["files"] if name.startswith(prefix)]
        return {name.removeprefix(prefix): self.read(name) for name in names}


def check_target(place: Place, form: Format) -> None:
    """Refuse a place where saving would overwrite something else. Call it before long work."""
    location = Location.of(place)
    if location.is_file():
        raise InputError(f"{location} is a file; name a folder to write.")
    manifest = read_manifest(location)
    if manifest is None and location.is_folder() and (location / MANIFEST).is_file():
        raise InputError(f"{location} holds another program's {MANIFEST}; name another folder.")
    if manifest is not None and manifest["kind"] != form.kind:
        raise InputError(f"{location} holds a {manifest['kind']}; name another folder.")


def _remove_abandoned(location: Location, in_use: str) -> None:
    """What killed saves have left."""
    for folder in location.folders():
        if SUBFOLDER.fullmatch(folder.name) and folder.name != in_use:
            written = [file.info.mtime_ns for file in folder.files(recursive=True)]
            if written and time.time() - max(written) / 1e9 > ABANDONED_SECONDS:
                folder.remove_folder()


@contextmanager
def saving(
    place: Place, form: Format, details: Mapping[str, Any], files: Mapping[str, bytes]
) -> Iterator[Location]:
    """Save `files`, and whatever the block writes into the yielded folder, all or nothing.

    The block may add to `details`.
    """
    location = Location.of(place)
    check_target(location, form)
    previous = read_manifest(location)
    fresh = location / f"files-{uuid.uuid4().hex[:12]}"
    ours = fresh if location.is_folder() else location
    try:
        fresh.filesystem.create_dir(fresh.path)
        for name, data in files.items():
            (fresh / name).write(data)
        yield fresh
        listing = {
            file.path.removeprefix(f"{fresh.path}/"): {"bytes": file.info.size}
            for file in fresh.files(recursive=True)
        }
        for name, data in files.items():
            listing[name]["digest"] = digest(data)
        manifest = {"kind": form.kind, "format_version": form.version, **details}
        manifest |= {"subfolder": fresh.name, "files": listing}
        (location / MANIFEST).write(json.dumps(manifest, indent=2, ensure_ascii=False).encode())
    except BaseException:
        # An interrupt can arrive just after the manifest moved; the files are then in use.
        if (read_manifest(location) or {}).get("subfolder") != fresh.name:
            ours.remove_folder()
        raise
    if previous and SUBFOLDER.fullmatch(previous["subfolder"]):
        (location / previous["subfolder"]).remove_folder()
    _remove_abandoned(location, fresh.name)


def save_model(
    place: Place,
    form: Format,
    about: Mapping[str, Any],
    files: Mapping[str, bytes],
    details: Mapping[str, Any] | None,
) -> str:
    """Returns the version: a digest of `about` and `files`, which decide the model's output."""
    version = digest(json.dumps(about), *files.values())
    with saving(place, form, {"version": version, **about, **(details or {})}, files):
        return version


def copy_model(folder: Folder, place: Place) -> None:
    form = Format(folder.manifest["kind"], folder.manifest["format_version"])
    with saving(place, form, folder.manifest, folder.read_all()):
        pass
