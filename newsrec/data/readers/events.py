"""Opening the tables of impressions, clicks and page views, each with its own options."""

from collections.abc import Sequence
from dataclasses import replace

from newsbase.errors import InputError
from newsbase.io.files import File
from newsbase.io.frames import Frame
from newsbase.io.tables import Layout, Table, open_unfiltered
from newsbase.io.tables.conditions import Stated, filtered, has_column
from newsbase.reading import Reading, conditions
from newsrec.data.readers.articles import (
    ARTICLES,
)
from newsrec.data.readers.dates import settled
from newsrec.data.readers.files import LogFiles
from newsrec.data.readers.layouts import CLICKS, LISTS, LONG, UNNAMED_CLICKS, VIEWS
from newsrec.data.readers.outcomes import with_clicks_settled


def _holds_articles(file: File | Frame, reading: Reading) -> bool:
    try:
        header = open_unfiltered([file], [ARTICLES], reading)[0].header
    except InputError:
        return False
    return "user_id" not in LONG.fields(header.names, reading)


def _open(files: Sequence[File | Frame], layouts: list[Layout], reading: Reading) -> list[Table]:
    try:
        return open_unfiltered(files, layouts, reading) if files else []
    except InputError:
        if not _holds_articles(files[0], reading):
            raise
    raise InputError(
        f"{files[0]} is a table of articles, not a log of what readers saw. "
        "Name it with --articles."
    )


def open_events(
    files: LogFiles, earlier: list[File], reading: Reading
) -> tuple[list[Table], Stated]:
    """Return the tables of impressions, clicks and views, and the conditions left for the articles.

    A general condition is for each of those inputs that has its column.
    """
    general, separate = conditions(reading.where), replace(reading, where=(), clicked=())
    own = replace(reading, where=()).of("logs")
    logs = _open([*earlier, *files.impressions], [LISTS, LONG], own)
    has_ids = all("impression_id" in table.header for table in logs)
    layouts = [CLICKS, UNNAMED_CLICKS] if has_ids else [UNNAMED_CLICKS]
    clicks = _open(files.clicks, layouts, separate.of("clicks"))
    views = _open(files.views, [VIEWS], separate.of("views"))
    found, left = [], dict(general)
    for tables in filter(None, (logs, clicks, views)):
        shared = {name: values for name, values in general.items() if has_column(tables, name)}
        left = {name: values for name, values in left.items() if name not in shared}
        where = shared | conditions(tables[0].header.reading.where)
        kept = settled(filtered(tables, where), "time")
        lists = [table for table in kept if table.header.layout == LISTS]
        if lists and own.clicked:
            raise InputError(f"--clicked is for a row per article, and {lists[0].file} has lists.")
        is_only_shown = tables is logs and clicks and not own.clicked
        found += kept if lists or is_only_shown else with_clicks_settled(kept)
    return found, left
