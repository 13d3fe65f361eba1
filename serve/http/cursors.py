"""Cursors. One holds the keys of the articles on the pages so far, so any replica can go on."""

import base64
import zlib
from collections.abc import Sequence
from contextlib import suppress

from newsbase.errors import InputError
from newsrec.recommend.rules import LONGEST_LIST
from newsrec.signals.readers import packed, unpacked

LONGEST_CURSOR = 6 * LONGEST_LIST


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4)


def cursor_of(keys: Sequence[int]) -> str:
    data = packed(keys)
    return base64.urlsafe_b64encode(_checksum(data) + data).decode().rstrip("=")


def keys_in(cursor: str | None) -> list[int]:
    if cursor is None:
        return []
    with suppress(ValueError):
        data = base64.urlsafe_b64decode(cursor + "==")
        keys = unpacked(data[4:]).tolist()
        if data[:4] == _checksum(data[4:]) and len(keys) < LONGEST_LIST and min(keys) > 0:
            return keys
    raise InputError("after takes the `next` of an earlier answer.")
