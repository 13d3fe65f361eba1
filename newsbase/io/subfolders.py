"""The subfolders of a saved folder, and when one that the manifest no longer names may go.

On a local disk, a reader holds a shared lock on one of the subfolder's files, and the subfolder
stays for as long as that. An object store has no locks, so there it stays for a day.
"""

import fcntl
import os
import re
import time
import uuid
import weakref
from contextlib import ExitStack, suppress

from newsbase.io.location import Location

NAME = re.compile(r"files-[0-9a-f]{12}")
KEPT_SECONDS = 24 * 3600
"""For this long after its last write, a subfolder may belong to a save in progress."""


def new_in(folder: Location) -> Location:
    return folder / f"files-{uuid.uuid4().hex[:12]}"


def hold(file: Location, reader: object) -> None:
    """Keep the subfolder for as long as `reader` exists. `file` must be its first by name."""
    if file.is_local:
        with suppress(OSError):  # a missing file is reported later; some disks have no locks
            descriptor = os.open(file.path, os.O_RDONLY)
            weakref.finalize(reader, os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_SH)


def _remove_unless_held(subfolder: Location) -> None:
    with ExitStack() as stack:
        try:
            for first in subfolder.files(recursive=True)[:1] if subfolder.is_local else ():
                file = stack.enter_context(open(first.path, "r+b"))
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return
        except OSError:  # another save has removed it, or the disk has no locks
            pass
        subfolder.remove_folder()


def retire(subfolder: Location) -> None:
    """Remove a subfolder that a save has just replaced, unless it may still be read."""
    if not NAME.fullmatch(subfolder.name):
        return
    if subfolder.is_local:
        _remove_unless_held(subfolder)
    else:
        (subfolder / "replaced").write(b"")  # its day starts now


def remove_stale(folder: Location, current: Location) -> None:
    """Remove what killed saves have left, and what `retire` had to keep."""
    for subfolder in folder.folders():
        if NAME.fullmatch(subfolder.name) and subfolder.name != current.name:
            with suppress(FileNotFoundError):  # another save is removing it
                written = [file.info.mtime_ns for file in subfolder.files(recursive=True)]
                is_whole = written and None not in written
                if is_whole and time.time() - max(written) / 1e9 > KEPT_SECONDS:
                    _remove_unless_held(subfolder)
