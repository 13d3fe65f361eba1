"""Writing one line per input row, in the input's order."""

from collections.abc import Iterable
from typing import IO

from newsbase.errors import InputError
from newsbase.io.location import Location
from newsbase.runner import Blocks


def check_output(out: Location, inputs: Iterable[Location]) -> None:
    """Refuse a file that cannot be written, or that would replace one of the inputs."""
    if out.is_folder():
        raise InputError(f"{out} is a folder; name a file to write.")
    if replaced := next(filter(out.is_same, inputs), None):
        raise InputError(f"--out would overwrite the input, {replaced}.")


def write_lines(lines: Blocks, file: IO[bytes]) -> int:
    """Write the column `line` in the order of the column `position`, and return how many."""
    written = 0
    for block in lines.sort("position").tables():
        file.write("".join(block["line"].to_pylist()).encode())
        written += len(block)
    return written
