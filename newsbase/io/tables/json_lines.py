"""One JSON object per line."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from newsbase.io.lines import Chunk, Lines
from newsbase.io.tables.base import Table
from newsbase.io.tables.layout import Layout, find_header
from newsbase.io.tables.rows import MALFORMED, Rows
from newsbase.reading import Reading


def _objects(lines: Lines) -> tuple[list[dict[str, msgspec.Raw]], list[str], list[str]]:
    """Return each line's fields, each line's fault, and all keys. Values are not yet decoded."""
    decode, objects, faults = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode, [], []
    keys: dict[str, Any] = {}
    for line in lines.text.cast("binary").to_pylist():
        try:
            fields, fault = decode(line), ""
        except (msgspec.MsgspecError, RecursionError) as error:
            fields, fault = {}, f"expected one JSON object per line: {error}"
        objects.append(fields)
        faults.append(fault)
        keys |= fields
    return objects, faults, list(keys)


class JsonLines(Table):
    format = "JSON lines"

    def __init__(self, head: Lines, layouts: Sequence[Layout], reading: Reading) -> None:
        self.text, self.file, self.reading = head.chunk.text, head.chunk.text.file, reading
        _, faults, keys = _objects(head)
        if faults[0]:
            raise head.error(0, faults[0])
        self.header = find_header([keys], layouts, reading, self.file)[1]

    def parts(self, size: int) -> Iterator[Chunk]:
        return self.text.chunks(size)

    def read(self, part: Chunk) -> Iterator[Rows]:
        lines, layout = Lines(part), self.header.layout
        objects, faults, keys = _objects(lines)
        # An optional field may first appear anywhere in the file.
        found = {ours: keys[place] for ours, place in layout.places(keys, self.reading).items()}
        columns: dict[str, Any] = {MALFORMED: faults}
        for ours, key in (found | self.header.read).items():
            columns[ours] = values = [None] * len(objects)
            for row, fields in enumerate(objects):
                try:
                    if key in fields:
                        values[row] = msgspec.json.decode(fields[key])
                    elif ours in layout.in_every_row:
                        faults[row] = faults[row] or f"there is no '{key}' field"
                except msgspec.MsgspecError as error:
                    faults[row] = f"'{key}' cannot be read: {error}"
        yield Rows(columns, lines.numbers, f"{self.file}, line", lambda: part.lines_before + 1)
