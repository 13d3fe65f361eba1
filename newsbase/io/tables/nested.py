"""Fields inside a column: of structs, maps, lists of keys and values, and JSON."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from newsbase.io.tables.values import Values, is_list, list_of, with_items
from newsbase.text.listed import parsed


def _is_pairs(kind: pa.DataType) -> bool:
    return pa.types.is_struct(kind) and sorted(kind.names) == ["key", "value"]


def _first_items(lists: pa.Array, wanted: np.ndarray) -> pa.Array:
    """Return the place of each list's first wanted item among all items, or null."""
    places = np.flatnonzero(wanted)[::-1]
    first = np.full(len(lists), -1)
    first[pc.list_parent_indices(lists).to_numpy()[places]] = places
    return pa.array(first, mask=first < 0)


def _in_array(values: pa.Array, name: str, is_last: bool) -> Values:
    if pa.types.is_struct(values.type) and name in values.type.names:
        return pc.struct_field(values, name)
    if pa.types.is_map(values.type):
        return pc.map_lookup(values, name, "first")
    if not is_list(values):
        return _in_objects(values.to_pylist(), name, is_last)
    items = values.flatten()
    if name.isdigit():
        return pc.list_element(
            pc.if_else(pc.greater(values.value_lengths(), int(name)), values, None), int(name)
        )
    if not _is_pairs(items.type):
        inner = _in_array(items, name, is_last)
        if isinstance(inner, list):
            return _in_objects(values.to_pylist(), name, is_last)
        return with_items(values, inner)
    wanted = np.asarray(pc.equal(items.field("key"), name).fill_null(False))
    found = items.field("value").take(_first_items(values, wanted))
    if is_last and pa.types.is_struct(found.type):
        return pc.coalesce(*(each.cast(pa.string()) for each in found.flatten()))
    return found


def _in_object(value: Any, name: str, is_last: bool) -> Any:
    if isinstance(value, str):
        value = parsed(value)
    if isinstance(value, dict):
        return value.get(name)
    if not isinstance(value, list):
        return None
    if name.isdigit():
        return value[int(name)] if int(name) < len(value) else None
    if not all(isinstance(item, dict) and item.keys() == {"key", "value"} for item in value):
        return [_in_object(item, name, is_last) for item in value]
    found = next((item["value"] for item in value if item["key"] == name), None)
    if is_last and isinstance(found, dict):
        return next((each for each in found.values() if each is not None), None)
    return found


def _in_objects(values: list[Any], name: str, is_last: bool) -> list[Any]:
    return [_in_object(value, name, is_last) for value in values]


def nested(values: Values, path: tuple[str, ...]) -> Values:
    """Return the field at the path in each value, or None where there is none.

    A number picks from a list. In a list of objects, a name gives the list of their fields. In a
    list of keys and values, as GA4 has, it gives that key's value, whichever type holds it.
    """
    for depth, name in enumerate(path, 1):
        inside = _in_objects if isinstance(values, list) else _in_array
        values = inside(values, name, depth == len(path))
    return values


def leaves(name: str, values: Values) -> dict[str, list[Any]]:
    """Return a column's plain values by dotted name: its own, or those of the objects in it."""
    cells = list_of(values)
    keys = dict.fromkeys(key for cell in cells if isinstance(cell, dict) for key in cell)
    if not keys:
        return {} if is_list(cells) else {name: cells}
    inner = (leaves(f"{name}.{key}", _in_objects(cells, key, True)) for key in keys)
    return {dotted: found for each in inner for dotted, found in each.items()}
