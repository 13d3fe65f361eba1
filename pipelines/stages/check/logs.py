"""Checking click logs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import polars as pl
import pyarrow as pa

from newsbase.errors import InputError
from newsbase.io.frames import Input
from newsbase.io.tables import Rows, Table, scan, size_of
from newsbase.io.tables.values import texts
from newsbase.io.times import period
from newsbase.reading import Reading
from newsbase.runner import Blocks, LocalRunner
from newsbase.runner.local import LocalBlocks
from newsrec.data.readers.articles import ARTICLES
from newsrec.data.readers.files import LogFiles
from newsrec.data.readers.joins import Kind
from newsrec.data.readers.outcomes import STATED, clicks_in
from newsrec.data.readers.raw import RawLog, assembled
from newsrec.data.schema import MISSING
from newsrec.data.sources import between
from newsrec.data.summary import Summary
from pipelines.stages.check.articles import about_articles, preview_articles
from pipelines.stages.check.options import understood
from pipelines.stages.check.tables import Report, collecting, described, not_read, parsed

JOINED_BYTES = 1 << 30
"""A larger log is checked row by row, since joining its rows takes them all in memory."""
DAY = 86_400
BUSY = 50
"""Fewer impressions than this make no reader suspicious."""


def _preview(log: RawLog, rows: Rows, table: Table) -> list[Report]:
    ids, found = log.articles["id"], list[Report]()
    for row in log.parser(rows, table).to_pylist():
        names = ["(unknown)" if at == MISSING else ids[at].as_py() for at in row["candidates"]]
        clicks = [name for name, hit in zip(names, row["clicked"] or (), strict=False) if hit]
        is_list = row.get("kind", Kind.SHOWN) == Kind.SHOWN
        found.append(
            {
                "impression": "" if "@" in row["id"] else row["id"],
                "user": row["user"],
                "time": row["time"] and f"{row['time']:%FT%TZ}",
                "shown": " ".join(names) if is_list else "",
                "clicked": " ".join(clicks),
            }
        )
    return found


def _about_readers(per_block: list[pl.DataFrame]) -> Iterator[str]:
    readers = pl.concat(per_block).group_by("user").sum().sort("count", "user", descending=True)
    total, known = int(readers["count"].sum()), readers.filter(pl.col("user") != "")
    if (anonymous := 1 - int(known["count"].sum()) / total) > 0.5:
        yield (
            f"{anonymous:.0%} of the impressions have no reader, and so no history. If another "
            "column has one for every visitor, name it with --column user_id=NAME."
        )
    for user, count in known.head(1).rows():
        if count >= BUSY and count / total >= np.clip(5 / len(known), 0.05, 0.5):
            yield (
                f"The reader '{user}' has {count / total:.0%} of the impressions. It may be a "
                "robot, or stand for all who are not signed in."
            )


def _about_times(summary: Summary) -> Iterator[str]:
    """Remark on times that are further from the middle ones than a month, and their own span."""
    seconds, before = summary.seconds, summary.per_second.cumsum() / summary.per_second.sum()
    low, high = seconds[np.searchsorted(before, [0.25, 0.75])]
    margin = max(30 * DAY, 5 * (high - low))
    if (far := (seconds < low - margin) | (seconds > high + margin)).any():
        example, count = np.datetime64(int(seconds[far][0]), "s"), summary.per_second[far].sum()
        yield (
            f"{count:,} impressions are far in time from the rest, as on {example}Z. "
            "--since and --until can leave them out."
        )


def _about_non_clicks(tables: Sequence[Table]) -> Iterator[str]:
    """Remark on it if --clicked makes non-clicks of several kinds of event."""
    table = tables[0]
    stated = [name for name in table.header.fields if name.startswith(STATED)]
    if len(stated) == 1 and (rows := next(scan([table]), None)):
        others = texts(rows.columns[stated[0]]).filter(~np.asarray(clicks_in(rows, table))).unique()
        if len(others) > 1:
            listed = ", ".join(map(repr, others[:8].to_pylist()))
            yield (
                f"Rows whose '{rows.names[stated[0]]}' is {listed} all count as shown and not "
                "clicked. --where can leave some out."
            )


def _inputs(log: RawLog) -> dict[str, list[Table]]:
    inputs: dict[str, list[Table]] = {"logs": [], "clicks": [], "views": []}
    for table in log.tables:
        inputs[table.header.layout.prefix.rstrip(":") or "logs"].append(table)
    return inputs | {
        "articles": [t for t in log.other_tables if t.header.layout.name == ARTICLES.name]
    }


def _counted(log: RawLog, name: Input, reading: Reading, problems: list[str]) -> Report:
    (since, until), counts, readers = period(reading), Counter[str](), list[pl.DataFrame]()

    def parse(rows: Rows, table: Table) -> pa.Table:
        block = log.parser(rows, table)
        counts["rows"] += len(rows)
        return block

    def summarise(block: pa.Table) -> Summary:
        readers.append(pl.Series("user", block["user"]).value_counts())
        return Summary.of(block, len(log.articles), since)

    rows: Blocks = LocalBlocks(lambda: parsed(log.tables, parse, problems))
    size, runner = size_of(log.tables), LocalRunner()
    is_whole = not log.parser.gives_fragments or size <= JOINED_BYTES
    if not is_whole:
        rows = between(rows, until=until).filter(lambda b: b["kind"].to_numpy() <= Kind.VIEW)
    elif log.parser.gives_fragments:
        rows = assembled(between(log.joined(rows, runner), until=until), size, runner)
    else:
        rows = between(rows, until=until)
    summary = Summary.total(map(summarise, rows.tables()), name, log.explain_unknown)
    with collecting(problems):
        summary.check(name, log.explain_unknown)
    skipped = summary.skipped() | {"repeated_articles": log.repeated_articles}
    remarks = [*_about_readers(readers), *_about_times(summary)]
    if not problems:
        remarks += _about_non_clicks(log.tables)
        if (skipped["missing_candidates"] or skipped["other_pages"]) and (
            unknown := log.first_unknown()
        ):
            remarks.append(
                f"The first id that is no article is '{unknown[1][:200]}', in {unknown[0]}."
            )
        if is_whole and summary.labelled and not (summary.rankable or summary.clicks_only):
            remarks.append("No impression has both a click and a non-click, which training needs.")
    if not is_whole:
        skipped |= {"no_click": 0, "only_clicks": 0}
        remarks.append("The log is large, so its rows are counted before they are joined.")
    return {
        "rows": counts["rows"],
        "users": len(summary.users),
        **{name: summary.counts[name] for name in ("candidates", "clicks")},
        **summary.period(),
        "histories": "derived from earlier clicks" if log.derives_histories else "supplied",
        **about_articles(log.articles),
        "skipped": skipped,
        "remarks": remarks,
        "sampled": summary.clicks_only and not problems,
    }


def check_logs(source: Input, reading: Reading, problems: list[str]) -> Report:
    try:
        log = RawLog.open(source, reading, problems)
    except InputError:
        if not problems:
            raise
        return {}  # no row of the articles is sound
    inputs = _inputs(log)
    histories = log.other_tables[len(inputs["articles"]) :]
    places = source, *map(reading.path, ("articles", "clicks", "views"))
    entities = LogFiles.find(source, reading).entities
    report = {
        "files": [
            *described(log.tables, partial(_preview, log)),
            *described(inputs["articles"], preview_articles),
            *described(histories),
        ],
        "not_read": not_read(places, log.tables + log.other_tables, entities),
        "reading": understood(reading, inputs),
    }
    with collecting(problems):
        return report | _counted(log, source, reading, problems)
    return report
