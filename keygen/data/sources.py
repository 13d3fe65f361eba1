"""Raw or prepared corpora, opened but not yet read."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import pyarrow as pa

from keygen import formats
from keygen.data.readers import (
    CORPUS,
    LABELLED,
    TITLES,
    open_corpus_tables,
    records,
    segmented_rows,
)
from newsbase.io import prepared
from newsbase.io.folder import Folder, read_manifest
from newsbase.io.frames import Data, as_input
from newsbase.io.location import Location
from newsbase.io.tables import Layout, Rows, Table, parse_start, paths_of, size_of
from newsbase.reading import DEFAULT_READING, Reading
from newsbase.runner import Source, boxed


@dataclass(frozen=True, kw_only=True)
class CorpusSource(Source):
    SMALL_BYTES = 4_000_000

    counts: Counter[str] = field(default_factory=Counter)
    """For prepared data, how many rows were read, generated, and dropped for each reason."""


def _with_counts(rows: Rows, table: Table, reading: Reading) -> pa.Table:
    """Return the usable rows, and one more that carries the counts, to spare a second pass."""
    kept, counts = segmented_rows(rows, table, reading)
    return pa.concat_tables([kept, boxed(counts)], promote_options="default")


def _titles(rows: Rows, table: Table, reading: Reading) -> pa.Table:
    found = list(records(rows, table, reading))
    columns = [rows.positions, [each.id for each in found], [each.title for each in found]]
    return pa.table(columns, schema=pa.schema(map(CORPUS.field, ("position", "id", "title"))))


def _open(
    data: Data, part: str, reading: Reading, layout: Layout, parse: Callable[..., pa.Table]
) -> CorpusSource:
    source = as_input(data, layout.name)
    if isinstance(source, Location) and read_manifest(source):
        folder = Folder(source, formats.PREPARED_CORPUS)
        was_split = folder.manifest["summary"]["test"]
        return CorpusSource(
            name=str(source),
            size=prepared.unpacked_size(folder),
            paths=folder.paths,
            read=partial(prepared.read_blocks, folder, part if was_split else "train", CORPUS),
            is_prepared=True,
            counts=Counter(folder.manifest["counts"]),
        )
    tables = open_corpus_tables(source, part, layout, reading)
    parser = partial(parse, reading=reading)
    return CorpusSource(
        name=str(source),
        size=size_of(tables),
        paths=paths_of(tables),
        read=lambda runner: runner.parse(tables, parser),
        parse_start=partial(parse_start, tables, parser),
    )


def open_corpus(corpus: Data, part: str, reading: Reading = DEFAULT_READING) -> CorpusSource:
    """Open titles with keywords. If they are split, `part` says whether `train` or `test`."""
    return _open(corpus, part, reading, LABELLED, _with_counts)


def open_titles(titles: Data, reading: Reading = DEFAULT_READING) -> CorpusSource:
    """Open titles to generate keywords for. No row of a raw table is dropped."""
    return _open(titles, "test", reading, TITLES, _titles)
