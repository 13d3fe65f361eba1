"""Raw or prepared logs, as one lazy dataset over one table of articles."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from ray.data import Dataset

from newsbase.errors import InputError
from newsbase.folder import Folder, Format, read_manifest
from newsbase.location import Location, Place
from newsbase.ragged import Ragged
from newsbase.reading import Reading
from newsrec import schema
from newsrec.readers.histories import assemble
from newsrec.readers.source import Source
from newsrec.schema import NEVER, SOURCE_BITS, milliseconds
from newsrec.times import period
from pipelines import blocks, parts, progress

FORMAT = Format("prepared log", 1)
BYTES_PER_PARTITION = 48 << 20


@dataclass(frozen=True)
class Stream:
    name: str
    articles: pa.Table
    rows: Dataset
    since: int
    generated: bool
    repeated: dict[str, int]
    """Counts of the repeated articles and rows that were left out."""
    unassembled: int = 0
    """If the rows are still fragments or lack histories, about how many bytes they came from."""
    is_prepared: bool = False


def between(rows: Dataset, since: int = 0, until: int = NEVER) -> Dataset:
    def select(block: pa.Table) -> pa.Table:
        times = milliseconds(block["time"])
        return block.filter((times >= since) & (times < until))

    return rows if (since, until) == (0, NEVER) else blocks.each(rows, select)


def _open(place: Place, reading: Reading) -> Stream:
    location, (since, until) = Location.of(place), period(reading)
    progress.say(f"Reading {location}")
    if read_manifest(location) and not (location / "behaviors.tsv").is_file():
        if reading.articles:
            raise InputError(f"{location} is prepared, and has its own articles. Drop --articles.")
        folder = Folder(location, FORMAT)
        articles = parts.read_table(folder / "articles.parquet", schema.ARTICLES_IN_LOGS)
        rows = between(parts.read(folder, "impressions", schema.IMPRESSIONS), until=until)
        about = folder.manifest
        since, generated, repeated = since or about["since"], about["generated"], about["repeated"]
        return Stream(
            str(location), articles.combine_chunks(), rows, since, generated, repeated, 0, True
        )
    source = Source.open(location, reading)
    rows = between(blocks.from_tables(source.tables, source.parser), until=until)
    repeated = {"repeated_articles": source.repeated_articles}
    size = blocks.size_of(source.tables) * source.needs_assembly
    return Stream(str(location), source.articles, rows, since, source.generated, repeated, size)


def _renumber(block: pa.Table, rows: np.ndarray, number: int) -> pa.Table:
    columns = dict(zip(block.column_names, block.columns, strict=True))
    for name in ("history", "candidates"):
        lists = Ragged.from_arrow(block[name])
        renumbered = lists.like(rows[lists.values]).to_arrow()
        columns[name] = pc.if_else(block[name].is_valid(), renumbered, None)
    return pa.table(columns | {"position": pc.add(block["position"], number << SOURCE_BITS)})


def _share_articles(streams: Sequence[Stream]) -> list[Stream]:
    """The same logs over one table of articles. An id with two titles is two articles."""
    if len(streams) == 1:
        return list(streams)
    stacked = pa.concat_tables(each.articles for each in streams)
    _, first, merged = np.unique(
        schema.article_keys(stacked), return_index=True, return_inverse=True
    )
    articles, shared = stacked.take(first).combine_chunks(), []
    pieces = np.split(merged, np.cumsum([len(each.articles) for each in streams]))
    for number, (each, rows) in enumerate(zip(streams, pieces, strict=False)):
        lookup = np.append(rows, schema.MISSING).astype(np.int32)  # MISSING indexes the last
        renumbered = blocks.each(each.rows, partial(_renumber, rows=lookup, number=number))
        shared.append(replace(each, articles=articles, rows=renumbered))
    return shared


def _union(datasets: Sequence[Dataset]) -> Dataset:
    return datasets[0].union(*datasets[1:]) if len(datasets) > 1 else datasets[0]


def _assembled(streams: Sequence[Stream]) -> Dataset:
    """All rows of a reader, from all these logs, meet in one task."""
    count = max(blocks.cpus(), sum(each.unassembled for each in streams) // BYTES_PER_PARTITION)

    def keyed(block: pa.Table) -> pa.Table:
        return block.append_column("partition", pa.array(schema.reader_groups(block, count)))

    def assembled(group: pa.Table) -> Iterator[pa.Table]:
        yield from assemble(group)

    rows = blocks.each(_union([each.rows for each in streams]), keyed)
    groups = rows.groupby("partition", num_partitions=count)
    return groups.map_groups(assembled, batch_format="pyarrow")


def open_stream(places: Sequence[Place], reading: Reading) -> Stream:
    streams = _share_articles([_open(place, reading) for place in places])
    if len({each.since for each in streams}) > 1:
        raise InputError("These logs were prepared with different --since. Give one for all.")
    rows = [each.rows for each in streams if not each.unassembled]
    if fragments := [each for each in streams if each.unassembled]:
        rows.append(_assembled(fragments))
    names = "repeated_articles", "repeated_rows"
    return Stream(
        ", ".join(each.name for each in streams),
        streams[0].articles,
        _union(rows),
        streams[0].since,
        any(each.generated for each in streams),
        {name: sum(each.repeated.get(name, 0) for each in streams) for name in names},
        is_prepared=all(each.is_prepared for each in streams),
    )
