"""A column's values, of any type, as text."""

import uuid
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from newsbase.ragged import flat

Values: TypeAlias = pa.Array | list[Any]
"""A column that mixes types is a Python list."""
TEXTS = pa.list_(pa.string())
NULLS = frozenset(
    [
        *pa.csv.ConvertOptions().null_values,
        *("\\N", "ᴺᵁᴸᴸ", "Null", "(null)", "<null>", "[NULL]", "<nil>", "nil", "-"),
        *("None", "<NA>", "NaT", "undefined", "(not set)", "(none)", "__HIVE_DEFAULT_PARTITION__"),
        str(uuid.UUID(int=0)),
    ]
)
"""What databases, analytics tools and libraries write in place of a missing value."""
_NULLS = pa.array(NULLS)


def as_text(value: object) -> str:
    """Return a value as text. 12.0 becomes `12`, as whole numbers often pass through floats.

    A float too large to hold every digit keeps its exponent, by which a column of ids refuses it.
    """
    if isinstance(value, float | Decimal):
        if value != value:
            return ""
        if isinstance(value, float) and abs(value) >= 2**53:
            return f"{value:.17e}"
        return str(int(value)) if value == int(value) else str(value)
    if isinstance(value, bytes):
        text = value.decode(errors="replace")
        if text.isprintable() and "\ufffd" not in text:
            return text
        return str(uuid.UUID(bytes=value)) if len(value) == 16 else value.hex()
    return "" if value is None else str(value)


def list_of(values: Values) -> list[Any]:
    return values if isinstance(values, list) else values.to_pylist()


def is_list(values: Values) -> bool:
    if isinstance(values, list):
        return any(isinstance(value, list) for value in values)
    return isinstance(values.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def with_items(lists: pa.Array, items: pa.Array) -> pa.ListArray:
    """Return lists of the same lengths that hold other items."""
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    return pa.ListArray.from_arrays(pa.array(np.append(0, lengths.cumsum()), pa.int32()), items)


def texts(values: Values) -> pa.Array:
    """Return plain values as text, which is empty for a null."""
    if isinstance(values, list) or pa.types.is_nested(values.type):
        return pa.array(map(as_text, list_of(values)), pa.string())
    values = getattr(values, "storage", values)  # a UUID is stored as its bytes
    if pa.types.is_dictionary(values.type):
        return texts(values.dictionary).take(values.indices).fill_null("")
    if any(name in str(values.type) for name in ("float", "double", "decimal", "binary")):
        coded = flat(values).dictionary_encode()
        return texts(coded.dictionary.to_pylist()).take(coded.indices).fill_null("")
    return values.cast(pa.string()).fill_null("")


def is_null(cells: pa.Array) -> pa.Array:
    """Return whether each text is empty or one of NULLS."""
    return pc.is_in(cells, _NULLS)
