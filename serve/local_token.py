"""Telling a caller on this machine from one whom a proxy on this machine passes on.

No header can tell them apart, so a local caller proves that it can read a file.
"""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from newsbase.text.words import cache_folder

FILE_NAME = "deploy-token"
HEADER = "X-Local-Token"
FILE_HEADER = "X-Local-Token-File"
"""In a refusal, this names the file whose content `HEADER` must hold."""


def token_file() -> Path:
    """Return the file of this account's token, which only the account can read."""
    if not (file := cache_folder() / FILE_NAME).exists():
        with tempfile.NamedTemporaryFile("w", dir=file.parent) as draft, suppress(FileExistsError):
            print(secrets.token_hex(32), end="", file=draft, flush=True)
            os.link(draft.name, file)  # of two replicas that start at once, the first one wins
    return file
