"""Checking titles, with or without keywords."""

from collections import Counter

from keygen.data.corpus import ONE_KEYWORD
from keygen.data.readers import (
    DROPPED,
    LABELLED,
    TITLES,
    distinct,
    open_corpus_tables,
    readable,
    records,
    usable,
)
from newsbase.io.frames import Input
from newsbase.io.tables import Layout, Rows, Table
from newsbase.io.times import times_in, with_date_order
from newsbase.reading import Reading
from newsbase.text.words import language_of
from pipelines.stages.check.options import understood
from pipelines.stages.check.tables import SAMPLE, Report, described, not_read, parsed


def _preview(rows: Rows, table: Table) -> list[Report]:
    found = records(rows, table, with_keywords=table.header.layout == LABELLED)
    return [
        {"title": r.title, "keywords": distinct(filter(None, map(readable, r.keywords))) or None}
        for r in found
    ]


def check_titles(source: Input, reading: Reading, problems: list[str], layout: Layout) -> Report:
    tables = with_date_order(open_corpus_tables(source, "train", [layout], reading), "published")
    counts, sample = Counter[str](), list[str]()

    def count(rows: Rows, table: Table) -> list[str]:
        if layout == TITLES:
            titles = [record.title for record in records(rows, table, with_keywords=False)]
            counts["rows"] += len(rows)
            return titles
        times_in(rows, table, "published")
        kept, more = usable(rows, table)
        counts.update(more, usable=len(kept), keywords=sum(len(r.keywords) for r in kept.values()))
        return [record.title for record in kept.values()]

    for titles in parsed(tables, count, problems):
        sample += titles[: SAMPLE - len(sample)]
    report = {
        "files": described(tables, _preview),
        "not_read": not_read([source], tables),
        "reading": understood(reading, {"titles": tables}),
        "rows": counts["rows"],
        "language": language_of(sample),
    }
    if layout == TITLES:
        return report
    remarks = []
    if counts["usable"] == counts["keywords"] > 0:
        is_long = len(set(sample)) < len(sample)
        remarks = [
            "Each row has one keyword, so the rows of a title are merged."
            if is_long
            else ONE_KEYWORD
        ]
    return report | {
        "usable": counts["usable"],
        "keywords_per_title": counts["keywords"] / max(counts["usable"], 1),
        "dropped": {reason: counts[reason] for reason in DROPPED},
        "remarks": remarks,
    }
