"""One log, opened: its articles are read, and its impressions are ready to be."""

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from newsbase.errors import InputError
from newsbase.io.files import File
from newsbase.io.frames import Frame, Input
from newsbase.io.location import Location
from newsbase.io.tables import Rows, Table, open_unfiltered, pieces, scan, size_of
from newsbase.io.times import parse_time
from newsbase.ragged import Ragged, flat
from newsbase.reading import Reading
from newsbase.runner.base import Blocks, Runner
from newsrec.data import schema
from newsrec.data.readers.articles import (
    is_export,
    open_articles,
    parse_articles,
    with_entity_vectors,
)
from newsrec.data.readers.events import open_events
from newsrec.data.readers.files import EARLIER, SINCE, LogFiles
from newsrec.data.readers.histories import DERIVED_HISTORY, assemble
from newsrec.data.readers.impressions import ImpressionParser, article_ids, with_one_article
from newsrec.data.readers.joins import join_named_clicks
from newsrec.data.readers.layouts import CLICKS, HISTORIES, LISTS
from newsrec.data.readers.pages import Pages
from newsrec.data.sample import MARKER

BYTES_PER_PARTITION = 48 << 20
SCANNED = 20
"""An example for a message is looked for in this many tables, and this many runs of their rows."""


def _with_histories(parser: ImpressionParser, tables: list[Table]) -> ImpressionParser:
    def parse(rows: Rows, table: Table) -> pa.Table:
        newest = Ragged.from_arrow(parser.history(rows)).tail(DERIVED_HISTORY)
        return pa.table({"user": rows.ids("user_id"), "history": newest.to_arrow()})

    parts = [part for piece in pieces(tables) for part in piece.parse(parse)]
    whole = pa.concat_tables(parts) if parts else pa.table({"user": pa.array([], pa.string())})
    users = flat(whole["user"])
    if not len(users) or len(users.unique()) < len(users):
        raise InputError(f"{tables[0].file} must have one row for each reader.")
    histories = Ragged.from_arrow(whole["history"])
    offsets = np.append(histories.offsets, len(histories.values))
    return replace(parser, users=users, histories=Ragged(histories.values, offsets))


def _earlier(folder: Input) -> tuple[int, list[File]]:
    """Return the start of an export's period, and the file of what the server knew before it."""
    if not (isinstance(folder, Location) and folder.is_folder()):
        return 0, []
    names = [folder / f"{EARLIER}.{ending}" for ending in ("parquet", "tsv")]
    earlier = [File(each) for each in names if each.is_file()]
    if not (earlier and (folder / SINCE).is_file()):
        return 0, []
    return parse_time((folder / SINCE).read().decode(), Reading()), earlier


def _parts_for(size: int, runner: Runner) -> int:
    return max(runner.cores, size // BYTES_PER_PARTITION)


def assembled(fragments: Blocks, size: int, runner: Runner) -> Blocks:
    """Bring all rows of a reader together, to complete their impressions and histories."""
    return fragments.map_parts(schema.reader_groups, assemble, _parts_for(size, runner))


def _id_groups(fragments: pa.Table, groups: int) -> np.ndarray:
    return (pl.Series(fragments["id"]).hash() % groups).cast(pl.Int32).to_numpy()


@dataclass(frozen=True)
class RawLog:
    articles: pa.Table
    repeated_articles: int
    parser: ImpressionParser
    tables: list[Table]
    """The tables of impressions, clicks and views."""
    other_tables: list[Table]
    """The tables of articles and of histories."""
    derives_histories: bool
    generated: bool
    since: int
    """The start of an export's period if earlier impressions are read too, or else 0."""

    @staticmethod
    def open(
        logs: Input, reading: Reading, problems: list[str] | None = None, with_earlier: bool = False
    ) -> "RawLog":
        files = LogFiles.find(logs, reading)
        since, earlier = _earlier(logs) if with_earlier else (0, [])
        tables, for_articles = open_events(files, earlier, reading)
        if not files.articles and isinstance(logs, Frame):
            raise InputError(f"Give the articles of {logs} as well, with articles=...")
        if not files.articles:
            raise InputError(
                f"{logs} holds no news.tsv, or other news.* or articles.* file. "
                "Name the articles with --articles."
            )
        others = open_articles(files.articles, replace(reading, where=for_articles))
        articles, repeated = parse_articles(others, problems)
        if is_export(others[0]) and reading.path("articles") is None:
            tables = [table.with_options(verbatim=True) for table in tables]
        derives = not files.histories and any("history" not in table.header for table in tables)
        parser = ImpressionParser(
            Pages(flat(articles["id"]), flat(articles["url"])),
            gives_fragments=derives or any(table.header.layout != LISTS for table in tables),
            has_separate_clicks=bool(files.clicks),
        )
        if files.histories:
            histories = open_unfiltered(files.histories, [HISTORIES], reading)
            parser, others = _with_histories(parser, histories), others + histories
        generated = isinstance(logs, Location) and logs.is_folder() and (logs / MARKER).is_file()
        articles = with_entity_vectors(articles, files.entities)
        return RawLog(articles, repeated, parser, tables, others, derives, generated, since)

    def joined(self, parsed: Blocks, runner: Runner) -> Blocks:
        """Attach the clicks that name their impressions, which gives them a reader and a time."""
        if all(table.header.layout != CLICKS for table in self.tables):
            return parsed
        parts = _parts_for(size_of(self.tables), runner)
        return parsed.map_parts(_id_groups, join_named_clicks, parts)

    def first_unknown(self) -> tuple[str, str] | None:
        """Return the place and the id of an early candidate that is not among the articles."""
        for table in self.tables[:SCANNED]:
            for rows in islice(scan([table]), SCANNED):
                if table.header.layout == LISTS:
                    lists = rows.lists("candidates", schema.MAX_CANDIDATES)
                    ids, owner = lists.flatten(), pc.list_parent_indices(lists).to_numpy()
                else:
                    rows = with_one_article(rows)
                    ids, owner = article_ids(rows, required=False), np.arange(len(rows))
                unlabelled = pc.replace_substring_regex(ids, "-[01]$", "")
                found = np.maximum(*map(self.parser.pages.rows, (ids, unlabelled)))
                for unknown in np.flatnonzero(found == schema.MISSING):
                    return rows.place(owner[unknown]), ids[unknown].as_py()
        return None

    def explain_unknown(self) -> str:
        if not (unknown := self.first_unknown()):
            return ""
        (place, name), known = unknown, self.articles["id"][0].as_py()
        if "/" not in name:
            advice = "The two may come from different exports, or write ids differently."
        elif "/" in known or self.articles["url"].null_count < len(self.articles):
            advice = "If pages that are no articles are expected, give --skip-other-pages."
        else:
            advice = "Name the articles' links with --column url=NAME."
        return f"{place} has '{name[:200]}', and the articles' ids are like '{known}'. {advice}"
