"""JSON objects, one per line or all in one array."""

import codecs
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from newsbase.errors import InputError
from newsbase.io.lines import Chunk, Lines, Text
from newsbase.io.tables.base import Table
from newsbase.io.tables.layout import Layout, find_header
from newsbase.io.tables.rows import MALFORMED, Rows
from newsbase.reading import Reading

MAX_ARRAY_BYTES = 1 << 30
OBJECTS_PER_PART = 20_000
Object = dict[str, msgspec.Raw]
_OBJECT, _ARRAY = msgspec.json.Decoder(Object), msgspec.json.Decoder(list[msgspec.Raw])


def _decoded(decoder: msgspec.json.Decoder[Any], data: bytes) -> Any:
    """Decode JSON. Python writes `NaN` into it, which only its own, slower parser takes."""
    try:
        return decoder.decode(data)
    except msgspec.DecodeError:
        return decoder.decode(json.dumps(json.loads(data, parse_constant=lambda _: None)))


def _objects(texts: list[bytes]) -> tuple[list[Object], list[str], list[str]]:
    """Return each text's fields, each text's fault, and all keys. Values are not yet decoded."""
    objects, faults, keys = [], [], dict[str, Any]()
    for text in texts:
        try:
            fields, fault = _decoded(_OBJECT, text), ""
        except (msgspec.MsgspecError, ValueError, RecursionError) as error:
            fields, fault = {}, f"expected one JSON object per line, or an array of them: {error}"
        objects.append(fields)
        faults.append(fault)
        keys |= fields
    return objects, faults, list(keys)


class JsonObjects(Table):
    def _columns(self, texts: list[bytes]) -> dict[str, Any]:
        header, (objects, faults, keys) = self.header, _objects(texts)
        # An optional field may first appear anywhere in the file.
        late = header.layout.fields(keys, header.reading).items()
        wanted = {ours: field.column for ours, field in late if ours not in header} | header.stored
        # Rows that the conditions leave out may be of another shape.
        required = () if header.conditions else header.layout.in_every_row
        columns: dict[str, Any] = {MALFORMED: faults}
        for ours, key in wanted.items():
            columns[ours] = values = [None] * len(objects)
            for row, fields in enumerate(objects):
                try:
                    if key in fields:
                        values[row] = msgspec.json.decode(fields[key])
                    elif ours in required:
                        faults[row] = faults[row] or f"there is no '{key}' field"
                except msgspec.MsgspecError as error:
                    faults[row] = f"'{key}' cannot be read: {error}"
        return columns


class JsonLines(JsonObjects):
    format = "JSON lines"

    def __init__(self, head: Lines, layouts: Sequence[Layout], reading: Reading) -> None:
        self.text, self.file = head.chunk.text, head.chunk.text.file
        _, faults, keys = _objects(head.text.cast("binary").to_pylist())
        if faults[0]:
            raise head.error(0, faults[0])
        self.header = find_header([keys], layouts, reading, self.file)[1]

    def parts(self, size: int) -> Iterator[Chunk]:
        return self.text.chunks(size)

    def read(self, part: Chunk) -> Iterator[Rows]:
        lines = Lines(part)
        columns = self._columns(lines.text.cast("binary").to_pylist())
        yield Rows(columns, lines.numbers, f"{self.file}, line", lambda: part.lines_before + 1)


def is_json_array(text: Text) -> bool:
    with text.open() as stream:
        return bool(re.match(rb'\s*\[\s*\{\s*"', stream.read(4096).removeprefix(codecs.BOM_UTF8)))


class JsonArray(JsonObjects):
    format = "a JSON array"

    def __init__(self, text: Text, layouts: Sequence[Layout], reading: Reading) -> None:
        self.text, self.file = text, text.file
        keys = _objects(next(self.parts(0))[0])[2]
        self.header = find_header([keys], layouts, reading, self.file)[1]

    def parts(self, size: int) -> Iterator[tuple[list[bytes], int]]:
        with self.text.open() as stream:
            data = stream.read(MAX_ARRAY_BYTES + 1).removeprefix(codecs.BOM_UTF8)
        if len(data) > MAX_ARRAY_BYTES:
            raise InputError(f"{self.file} is above the limit of 1 GB. Save it as JSON lines.")
        try:
            data.decode()
            items = _decoded(_ARRAY, data)
        except UnicodeDecodeError:
            raise InputError(f"{self.file}: {self.text.not_utf8}.") from None
        except (msgspec.MsgspecError, ValueError, RecursionError) as error:
            raise InputError(f"{self.file} is not a whole JSON array: {error}.") from None
        for start in range(0, len(items), OBJECTS_PER_PART):
            yield list(map(bytes, items[start : start + OBJECTS_PER_PART])), start

    def read(self, part: tuple[list[bytes], int]) -> Iterator[Rows]:
        texts, start = part
        numbers = np.arange(len(texts))
        yield Rows(self._columns(texts), numbers, f"{self.file}, object", lambda: start + 1)
