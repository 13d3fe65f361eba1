"""Prepared data: blocks as Parquet files in a saved folder."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from newsbase.errors import InputError
from newsbase.io.files import EXPANSION
from newsbase.io.folder import Folder
from newsbase.io.formats import Migration
from newsbase.io.location import Location
from newsbase.reading import Reading
from newsbase.runner import Blocks, Runner


def write_table(table: pa.Table, file: Location) -> None:
    numbers = [f"{c.name}.list.element" for c in table.schema if c.type == pa.list_(pa.int32())]
    with file.replace() as stream:
        pq.write_table(
            table,
            stream,
            compression="zstd",
            write_page_checksum=True,
            write_statistics=False,
            use_dictionary=False,
            use_byte_stream_split=numbers,  # both smaller and faster than a dictionary
        )


def write_block(block: pa.Table, folder: Location) -> None:
    """Name the file by its place in the input, so that a retried task replaces its own."""
    write_table(block, folder / f"{block['position'][0].as_py():020d}.parquet")


def write_blocks(blocks: Blocks, folder: Location) -> None:
    list(blocks.gather(lambda block: write_block(block, folder)))


def _read(file: Location, name: str, steps: Sequence[Migration], schema: pa.Schema) -> pa.Table:
    try:
        with file.open() as stream:
            table = pq.read_table(stream, page_checksum_verification=True)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{file} is damaged: {error}") from None
    for step in steps:
        table = step.table(name, table)
    return table.cast(schema)


def read_table(folder: Folder, name: str, schema: pa.Schema) -> pa.Table:
    """Read one file, in the current version of the format."""
    return _read(folder / name, name, folder.migrations, schema)


def read_blocks(folder: Folder, part: str, schema: pa.Schema, runner: Runner) -> Blocks:
    """Read the files of one part, such as `train`. Keep `folder` for as long as they are used."""
    names = sorted(name for name in folder.stored_manifest["files"] if name.startswith(f"{part}/"))
    files = [(folder / name, name, folder.migrations) for name in names]
    return runner.read(files, lambda file: [_read(*file, schema)])


def unpacked_size(folder: Folder) -> int:
    return EXPANSION * sum(entry["bytes"] for entry in folder.stored_manifest["files"].values())


def check_options(folder: object, reading: Reading) -> None:
    """Refuse the options that would change which rows are read, and cannot any more."""
    if reading.articles is not None:
        raise InputError(f"{folder} is prepared, and has its own articles. Drop --articles.")
    for name in "where", "clicked", "clicks", "views":
        if getattr(reading, name) not in (None, (), [], {}):
            raise InputError(f"{folder} is prepared. Give --{name} when you prepare it.")
