"""Raw or prepared corpora, opened but not yet read."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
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
from newsbase.errors import InputError
from newsbase.io import prepared
from newsbase.io.folder import Folder, read_manifest
from newsbase.io.frames import Data, Input, as_input
from newsbase.io.location import Location
from newsbase.io.tables import Rows, Table, parse_start, paths_of, size_of
from newsbase.io.times import NEVER, period, with_date_order
from newsbase.reading import DEFAULT_READING, Reading
from newsbase.runner import Source, boxed


@dataclass(frozen=True, kw_only=True)
class CorpusSource(Source):
    SMALL_BYTES = 4_000_000

    counts: Counter[str] = field(default_factory=Counter)
    """For prepared data, how many rows were read, generated, and dropped for each reason."""
    period: tuple[int, int] = (0, NEVER)
    """`since` and `until`, in milliseconds."""
    unread: list[str] | None = None
    """If it has no keywords, its columns that are not read. One of them may hold keywords."""


def _with_counts(rows: Rows, table: Table, labelled: bool) -> pa.Table:
    """Return the usable rows, and one more that carries the counts, to spare a second pass."""
    kept, counts = segmented_rows(rows, table, labelled)
    return pa.concat_tables([kept, boxed(counts)], promote_options="default")


def _titles(rows: Rows, table: Table) -> pa.Table:
    found = list(records(rows, table, with_keywords=False))
    columns = {name: [getattr(row, name) for row in found] for name in ("id", "title", "abstract")}
    texts = {name: pa.array(values, pa.string()) for name, values in columns.items()}
    return pa.table({"position": rows.positions, **texts})


def _prepared(source: Input, part: str, reading: Reading) -> CorpusSource | None:
    if not (isinstance(source, Location) and read_manifest(source)):
        return None
    prepared.check_options(source, reading)
    folder = Folder(source, formats.PREPARED_CORPUS)
    was_split = folder.manifest["summary"]["test"]
    if was_split and part == "valid":
        raise InputError(f"{source} has a training and a test part, and none to validate on.")
    return CorpusSource(
        name=str(source),
        size=prepared.unpacked_size(folder),
        paths=folder.paths,
        read=partial(prepared.read_blocks, folder, part if was_split else "train", CORPUS),
        is_prepared=True,
        counts=Counter(folder.manifest["counts"]),
        period=period(reading),
    )


def _raw(source: Input, tables: list[Table], parser: Callable[..., pa.Table]) -> CorpusSource:
    return CorpusSource(
        name=str(source),
        size=size_of(tables),
        paths=paths_of(tables),
        read=lambda runner: runner.parse(tables, parser),
        parse_start=partial(parse_start, tables, parser),
    )


def open_corpus(
    corpus: Data, part: str, reading: Reading = DEFAULT_READING, needs_keywords: bool = True
) -> CorpusSource:
    """Open titles with keywords. If they are split, `part` is `train`, `valid` or `test`."""
    source = as_input(corpus, LABELLED.name)
    if found := _prepared(source, part, reading):
        return found
    layouts = [LABELLED] if needs_keywords else [LABELLED, TITLES]
    tables = open_corpus_tables(source, part, layouts, reading)
    labelled = any(table.header.layout == LABELLED for table in tables)
    if labelled and any(table.header.layout != LABELLED for table in tables):
        open_corpus_tables(source, part, [LABELLED], reading)  # names the file that has none
    tables = with_date_order(tables, "published")
    raw = _raw(source, tables, partial(_with_counts, labelled=labelled))
    return replace(
        raw, period=period(reading), unread=None if labelled else tables[0].header.unread
    )


def open_titles(titles: Data, reading: Reading = DEFAULT_READING) -> CorpusSource:
    """Open titles to generate keywords for. No row of a raw table is dropped."""
    source = as_input(titles, TITLES.name)
    if found := _prepared(source, "test", reading):
        return found
    tables = open_corpus_tables(source, "test", [TITLES], reading)
    return _raw(source, tables, _titles)
