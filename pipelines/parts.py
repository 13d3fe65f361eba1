"""A dataset as Parquet files in a prepared-data folder."""

import pyarrow as pa
import pyarrow.parquet as pq
from ray.data import Dataset

from newsbase.errors import InputError
from newsbase.folder import Folder
from newsbase.location import Location
from pipelines import blocks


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


def read_table(file: Location, schema: pa.Schema) -> pa.Table:
    try:
        with file.open() as stream:
            return pq.read_table(stream, page_checksum_verification=True).cast(schema)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{file} is damaged: {error}") from None


def write_part(block: pa.Table, folder: Location) -> None:
    """A part is named by its place in the input, so that a retried task replaces its own file."""
    write_table(block, folder / f"{block['position'][0].as_py():020d}.parquet")


def write(dataset: Dataset, folder: Location) -> None:
    list(blocks.gather(dataset, lambda block: write_part(block, folder)))


def read(folder: Folder, name: str, schema: pa.Schema) -> Dataset:
    files = [
        folder / file for file in sorted(folder.manifest["files"]) if file.startswith(f"{name}/")
    ]
    return blocks.from_items(files, lambda file: [read_table(file, schema)])
