"""Model folders and prepared data: a manifest, and the files that it names.

Object stores cannot rename a folder. So each save writes its files into a fresh subfolder and
replaces `manifest.json` last: a reader finds the whole old folder or the whole new one.
"""

import copy
import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

from newsbase.errors import InputError
from newsbase.io import subfolders
from newsbase.io.formats import Files, Format, Manifest
from newsbase.io.location import Location, Place

MANIFEST = "manifest.json"


def digest(*parts: bytes | str) -> str:
    """Return a short hash of the content."""
    total = hashlib.sha256()
    for part in parts:
        total.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return total.hexdigest()[:16]


def read_manifest(place: Place) -> dict[str, Any] | None:
    """Return the folder's manifest, or None if it has none that Newsdesk wrote."""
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
    """A saved folder, open for reading. Its files outlast a new save while this object exists.

    Its kind, version and file sizes are checked when it is opened. An older version is migrated.
    """

    def __init__(self, place: Place, form: Format) -> None:
        self.location, self.form = Location.of(place), form
        self.stored_manifest = self._checked_manifest()
        while True:
            subfolders.hold(self / min(self.stored_manifest["files"], default=""), self)
            latest = self._checked_manifest()  # a save may have finished before the hold began
            if latest["subfolder"] == self.stored_manifest["subfolder"]:
                break
            self.stored_manifest = latest
        for name, entry in self.stored_manifest["files"].items():
            if (self / name).info.size != entry["bytes"]:
                raise InputError(f"{self / name} is missing or truncated. Copy {place} again.")
        self.migrations = form.migrations[self.stored_manifest["format_version"] - 1 :]
        self.manifest = copy.deepcopy(self.stored_manifest)
        for step in self.migrations:
            self.manifest = step.manifest(self.manifest)

    def _checked_manifest(self) -> Manifest:
        location, form = self.location, self.form
        manifest = read_manifest(location)
        if manifest is None:
            exists = location.is_folder() or location.is_file()
            cause = f"it has no Newsdesk {MANIFEST}" if exists else "it does not exist"
            raise InputError(f"{location} is not a {form.kind}: {cause}.")
        if manifest["kind"] != form.kind:
            raise InputError(f"{location} is a {manifest['kind']}, not a {form.kind}.")
        if manifest["format_version"] not in range(1, form.version + 1):
            raise InputError(
                f"{location} has format version {manifest['format_version']}, and this release "
                f"reads up to version {form.version}. Upgrade Newsdesk."
            )
        return manifest

    def __truediv__(self, name: str) -> Location:
        return self.location / self.stored_manifest["subfolder"] / name

    @property
    def paths(self) -> list[Location]:
        """The manifest and every file that it names."""
        return [self.location / MANIFEST, *(self / name for name in self.stored_manifest["files"])]

    @cached_property
    def stored_files(self) -> Files:
        """A model's files as they are on disk, checked against their digests."""
        files = {}
        for name, entry in self.stored_manifest["files"].items():
            files[name] = (self / name).read()
            if digest(files[name]) != entry["digest"]:
                raise InputError(f"{self / name} is damaged. Copy {self.location} again.")
        return files

    @cached_property
    def files(self) -> Files:
        """A model's files, in the current version of the format."""
        files = dict(self.stored_files)
        for step in self.migrations:
            files = step.files(self.stored_manifest, files)
        return files


def files_in(files: Mapping[str, bytes], prefix: str) -> Files:
    """Return the files whose names start with the prefix, by the rest of their names."""
    return {
        name.removeprefix(prefix): data for name, data in files.items() if name.startswith(prefix)
    }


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


@contextmanager
def saving(
    place: Place, form: Format, details: Mapping[str, Any], files: Mapping[str, bytes]
) -> Iterator[Location]:
    """Save `files`, and whatever the block writes into the yielded folder, all or nothing.

    The block may add to `details`.
    """
    location = Location.of(place)
    check_target(location, form)
    fresh, existed = subfolders.new_in(location), location.is_folder()
    try:
        if not fresh.is_s3:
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
        previous = read_manifest(location)
        (location / MANIFEST).write(json.dumps(manifest, indent=2, ensure_ascii=False).encode())
    except BaseException:
        # An interrupt can arrive just after the manifest moved; the files are then in use.
        if (read_manifest(location) or {}).get("subfolder") != fresh.name:
            fresh.remove_folder()
            if location.is_local and not existed:
                with suppress(OSError):  # it is not empty if another save is using it
                    os.rmdir(location.path)
        raise
    if previous:
        subfolders.retire(location / previous["subfolder"])
    subfolders.remove_stale(location, fresh)


def save_model(
    place: Place,
    form: Format,
    about: Mapping[str, Any],
    files: Mapping[str, bytes],
    details: Mapping[str, Any] | None,
) -> str:
    """Save a model and return its version: a digest of `about` and `files`.

    Those two decide the model's output. `details` go into the manifest but not into the version.
    """
    version = digest(json.dumps(about), *files.values())
    with saving(place, form, {"version": version, **about, **(details or {})}, files):
        return version


def copy_model(folder: Folder, place: Place) -> None:
    """Copy a model as it is stored, in whichever version of the format that is."""
    with saving(place, folder.form, folder.stored_manifest, folder.stored_files):
        pass
