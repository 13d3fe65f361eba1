"""One log, opened: its articles are read, and its impressions are ready to be."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from newsbase.errors import InputError
from newsbase.io.files import File
from newsbase.io.frames import Frame, Input
from newsbase.io.location import Location
from newsbase.io.tables import Rows, Table, open_tables, pieces
from newsbase.io.times import parse_time
from newsbase.ragged import Ragged, flat
from newsbase.reading import Reading
from newsrec.data.readers.articles import open_articles, parse_articles, with_entity_vectors
from newsrec.data.readers.dates import settled
from newsrec.data.readers.files import EARLIER, SINCE, LogFiles
from newsrec.data.readers.histories import DERIVED_HISTORY
from newsrec.data.readers.impressions import (
    HISTORIES,
    LISTS,
    LONG,
    ImpressionParser,
    check_clicks_are_named,
)
from newsrec.data.sample import MARKER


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


@dataclass(frozen=True)
class RawLog:
    articles: pa.Table
    repeated_articles: int
    parser: ImpressionParser
    tables: list[Table]
    """The tables of impressions."""
    other_tables: list[Table]
    """The tables of articles and of histories."""
    generated: bool
    since: int
    """The start of an export's period if earlier impressions are read too, or else 0."""

    @staticmethod
    def open(
        logs: Input, reading: Reading, problems: list[str] | None = None, with_earlier: bool = False
    ) -> "RawLog":
        files = LogFiles.find(logs, reading)
        since, earlier = _earlier(logs) if with_earlier else (0, [])
        tables = open_tables([*earlier, *files.impressions], [LISTS, LONG], reading)
        for table in tables:
            check_clicks_are_named(table, reading)
        if not files.articles and isinstance(logs, Frame):
            raise InputError(f"Give the articles of {logs} as well, with articles=...")
        if not files.articles:
            raise InputError(
                f"{logs} holds no news.tsv, or other news.* or articles.* file. "
                "Name the articles with --articles."
            )
        others = open_articles(files.articles, reading)
        articles, repeated = parse_articles(others, reading, problems)
        parser = ImpressionParser(flat(articles["id"]), settled(reading, tables, "time"))
        if files.histories:
            histories = open_tables(files.histories, [HISTORIES], reading)
            parser, others = _with_histories(parser, histories), others + histories
        generated = isinstance(logs, Location) and logs.is_folder() and (logs / MARKER).is_file()
        articles = with_entity_vectors(articles, files.entities)
        return RawLog(articles, repeated, parser, tables, others, generated, since)

    @property
    def derives_histories(self) -> bool:
        unsupplied = any("history" not in table.header.places for table in self.tables)
        return unsupplied and self.parser.histories is None

    @property
    def needs_assembly(self) -> bool:
        """Whether rows are fragments of impressions, or come without histories."""
        return self.derives_histories or any(table.header.layout == LONG for table in self.tables)
