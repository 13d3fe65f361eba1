"""Raw or prepared logs, opened, and read as one sequence of impressions over one article table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from newsbase.io import prepared
from newsbase.io.folder import Folder, read_manifest
from newsbase.io.frames import Data, as_input
from newsbase.io.location import Location
from newsbase.io.tables import parse_start, paths_of, size_of
from newsbase.io.times import NEVER, period
from newsbase.ragged import Ragged
from newsbase.reading import DEFAULT_READING, Reading
from newsbase.runner import Blocks, LocalRunner, Runner, Source
from newsrec import formats
from newsrec.data import schema
from newsrec.data.readers.raw import RawLog, assembled
from newsrec.data.schema import SOURCE_BITS, milliseconds


@dataclass(frozen=True, kw_only=True)
class LogSource(Source):
    """One log whose articles have been read, and whose impressions have not."""

    SMALL_BYTES = 32_000_000

    articles: pa.Table
    since: int
    until: int
    generated: bool
    repeated: dict[str, int]
    """Counts of the repeated articles and rows that were left out."""
    needs_assembly: bool = False
    """Whether its rows are fragments of impressions, or come without histories."""
    explain_unknown: Callable[[], str] = str
    """Returns advice about the first id that is not among the articles, or empty text."""


def between(rows: Blocks, since: int = 0, until: int = NEVER) -> Blocks:
    """Keep the impressions from `since` to just before `until`."""

    def is_inside(block: pa.Table) -> np.ndarray:
        times = milliseconds(block["time"])
        return (times >= since) & (times < until)

    return rows if (since, until) == (0, NEVER) else rows.filter(is_inside)


def _is_prepared(location: Location) -> bool:
    return read_manifest(location) is not None and not (location / "behaviors.tsv").is_file()


def _open_prepared(location: Location, reading: Reading) -> LogSource:
    prepared.check_options(location, reading)
    folder = Folder(location, formats.PREPARED_LOG)
    since, until = period(reading)
    articles = prepared.read_table(folder, "articles.parquet", schema.ARTICLES_IN_LOGS)
    return LogSource(
        name=str(location),
        size=prepared.unpacked_size(folder),
        paths=folder.paths,
        read=partial(prepared.read_blocks, folder, "impressions", schema.IMPRESSIONS),
        is_prepared=True,
        articles=articles.combine_chunks(),
        since=since or folder.manifest["since"],
        until=until,
        generated=folder.manifest["generated"],
        repeated=folder.manifest["repeated"],
    )


def open_log(
    logs: Data, reading: Reading = DEFAULT_READING, with_earlier: bool = False
) -> LogSource:
    """Read a log's articles and check its columns. Prepared data stays whole while this exists.

    `with_earlier` also reads what an export holds from before its period, as feedback only.
    """
    source = as_input(logs, "logs")
    if isinstance(source, Location) and _is_prepared(source):
        return _open_prepared(source, reading)
    since, until = period(reading)
    raw = RawLog.open(source, reading, with_earlier=with_earlier)
    return LogSource(
        name=str(source),
        size=size_of(raw.tables + raw.other_tables),
        paths=paths_of(raw.tables + raw.other_tables),
        read=lambda runner: raw.joined(runner.parse(raw.tables, raw.parser), runner),
        parse_start=partial(parse_start, raw.tables, raw.parser),
        articles=raw.articles,
        since=max(since, raw.since),
        until=until,
        generated=raw.generated,
        repeated={"repeated_articles": raw.repeated_articles},
        needs_assembly=raw.parser.gives_fragments,
        explain_unknown=raw.explain_unknown,
    )


def renumber(block: pa.Table, rows: np.ndarray, number: int = 0) -> pa.Table:
    """Give each article its new row, and each position the `number` of its log."""
    columns = dict(zip(block.column_names, block.columns, strict=True))
    for name in ("history", "candidates"):
        lists = Ragged.from_arrow(block[name])
        columns[name] = lists.like(rows[lists.values]).to_arrow(block[name].is_valid().to_numpy())
    return pa.table(columns | {"position": pc.add(block["position"], number << SOURCE_BITS)})


def _over_shared_articles(
    sources: Sequence[LogSource], runner: Runner
) -> tuple[pa.Table, list[Blocks]]:
    """Return one table of articles, and each log's rows. An id with two titles is two articles."""
    logs = [between(source.read(runner), until=source.until) for source in sources]
    if len(sources) == 1:
        return sources[0].articles, logs
    stacked = pa.concat_tables(source.articles for source in sources)
    _, first, merged = np.unique(
        schema.article_keys(stacked), return_index=True, return_inverse=True
    )
    new_rows = np.split(merged, np.cumsum([len(source.articles) for source in sources]))
    renumbered = []
    for number, log in enumerate(logs):
        rows = np.append(new_rows[number], schema.MISSING).astype(np.int32)  # -1 indexes the last
        renumbered.append(log.map(partial(renumber, rows=rows, number=number)))
    return stacked.take(first).combine_chunks(), renumbered


def read_together(sources: Sequence[LogSource], runner: Runner) -> tuple[pa.Table, Blocks]:
    """Return the logs' articles and whole impressions. Histories are derived across all of them."""
    articles, rows = _over_shared_articles(sources, runner)
    pairs = list(zip(sources, rows, strict=True))
    whole = [blocks for source, blocks in pairs if not source.needs_assembly]
    if fragments := [blocks for source, blocks in pairs if source.needs_assembly]:
        size = sum(source.size for source in sources if source.needs_assembly)
        whole.append(assembled(fragments[0].union(*fragments[1:]), size, runner))
    return articles, whole[0].union(*whole[1:])


def read_logs(logs: Data, reading: Reading = DEFAULT_READING) -> tuple[pa.Table, pa.Table]:
    """Read a log's articles and impressions into memory, those before `reading.since` included."""
    source = open_log(logs, reading)
    articles, rows = read_together([source], LocalRunner())
    blocks = (block.select(schema.IMPRESSIONS.names) for block in rows.tables())
    return articles, pa.concat_tables([schema.IMPRESSIONS.empty_table(), *blocks])
