"""Where and how a list was shown: its `placement`, and named values such as `device`."""

import json
import zlib
from collections.abc import Mapping
from functools import lru_cache

import numpy as np
import pyarrow as pa

from newsbase.errors import InputError
from newsbase.io.tables.values import as_text
from newsbase.ragged import flat
from newsbase.text.words import fold, tidy
from newsrec.data.schema import MISSING

MAX_VALUES = 4
"""The most values in a context, besides the placement."""
Context = Mapping[str, str | int | float | bool | None]


def context_text(placement: object, context: Context | None) -> str | None:
    """Return both as the one text that an impression holds, or None if both are empty."""
    if placement is None and not context:
        return None
    named = {**(context or {}), **({"placement": placement} if placement is not None else {})}
    if any(isinstance(value, list | dict) for value in named.values()):
        raise InputError("A context's values must be text, numbers or booleans.")
    texts = {fold(name): fold(tidy(as_text(value))) for name, value in named.items()}
    texts = {name: text for name, text in texts.items() if text}
    if len(texts.keys() - {"placement"}) > MAX_VALUES:
        raise InputError(f"A context has at most {MAX_VALUES} values, not: {', '.join(texts)}.")
    return json.dumps(texts, sort_keys=True) if texts else None


@lru_cache(maxsize=4096)
def _codes(text: str | None) -> list[int]:
    named = json.loads(text or "{}")
    codes = {n: zlib.crc32(f"{n}={value}".encode()) >> 1 for n, value in named.items()}
    row = [codes.pop("placement", MISSING), *codes.values()]
    return row + [MISSING] * (1 + MAX_VALUES - len(row))


def context_codes(texts: list[str | None] | pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Return a hash of each value, as [texts, 1 + MAX_VALUES], with the placement first."""
    if isinstance(texts, list):
        return np.array(list(map(_codes, texts)), np.int32).reshape(-1, 1 + MAX_VALUES)
    coded = flat(texts).dictionary_encode()
    table = context_codes([*coded.dictionary.to_pylist(), None])
    return table[coded.indices.fill_null(-1).to_numpy()]
