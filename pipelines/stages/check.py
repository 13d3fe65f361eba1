"""What Newsdesk understands of some files, found by reading all of them without Ray."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from keygen import formats as keyword_formats
from keygen.data.readers import (
    DROPPED,
    LABELLED,
    TITLES,
    open_corpus_tables,
    published,
    records,
    usable,
)
from newsbase.errors import InputError
from newsbase.io.files import File, contents
from newsbase.io.folder import Folder, read_manifest
from newsbase.io.formats import Format
from newsbase.io.frames import Data, Frame, Input, as_input
from newsbase.io.location import Location
from newsbase.io.tables import Layout, Rows, Table, open_tables, pieces
from newsbase.io.tables.base import MAX_PROBLEMS
from newsbase.io.times import period, with_date_order
from newsbase.reading import Reading
from newsbase.text.words import language_of
from newsrec import formats as rec_formats
from newsrec.data.readers.articles import ARTICLES, open_articles, parse_articles
from newsrec.data.readers.feeds import is_feed
from newsrec.data.readers.files import article_files, has_log_files
from newsrec.data.readers.impressions import LISTS, LONG
from newsrec.data.readers.raw import RawLog
from newsrec.data.schema import MISSING, Outcomes, milliseconds
from newsrec.data.summary import Summary

T = TypeVar("T")
Report = dict[str, Any]
SAMPLE = 2_000


def _parsed(
    tables: Sequence[Table], parser: Callable[[Rows, Table], T], problems: list[str]
) -> Iterator[T]:
    for piece in pieces(tables):
        try:
            yield from piece.parse(parser, problems)
        except InputError as error:
            problems.append(str(error))
        if len(problems) >= MAX_PROBLEMS:
            problems.append("There are too many problems, so the counts stop here.")
            return


def _files(tables: Sequence[Table]) -> list[Report]:
    """Describe the tables. Shards that are read alike are listed once."""
    alike: dict[str, Report] = {}
    for table in tables:
        header = table.header
        about = {"holds": header.layout.name, "format": table.format, "columns": header.read}
        entry = {"file": str(table.file), "shards": 0, **about, "unread": header.unread}
        alike.setdefault(str(about), entry)["shards"] += 1
    return list(alike.values())


def _about_articles(articles: pa.Table) -> Report:
    titles = articles["title"][:: max(len(articles) // SAMPLE, 1)].to_pylist()
    report = {
        "articles": len(articles),
        "language": language_of(titles),
        "topics": pc.count_distinct(articles["topic"]).as_py(),
        "empty_titles": pc.sum(pc.equal(articles["title"], "")).as_py(),
    }
    first, last = pc.min_max(articles["published"]).as_py().values()
    return report | ({"published": f"{first:%FT%TZ} to {last:%FT%TZ}"} if first else {})


def _articles(location: Data, reading: Reading, problems: list[str]) -> Report:
    tables = open_articles(article_files(location), reading)
    articles, repeated = parse_articles(tables, reading, problems)
    report = {"files": _files(tables), "rows": len(articles) + repeated}
    return report | _about_articles(articles) | {"skipped": {"repeated_articles": repeated}}


def _logs(location: Input, reading: Reading, problems: list[str]) -> Report:
    source, (since, until) = RawLog.open(location, reading, problems), period(reading)
    counts, unknown = Counter[str](), list[str]()

    def summarise(rows: Rows, table: Table) -> Summary:
        block = source.parser(rows, table)
        shown = Outcomes.of(block).candidates
        if not unknown and len(missing := np.flatnonzero(shown.values == MISSING)):
            row = missing[0] if table.header.layout == LONG else shown.owner[missing[0]]
            unknown.append(f"The first unknown candidate is in {rows.place(row)}.")
        counts["rows"] += len(rows)
        block = block.filter(milliseconds(block["time"]) < until)
        return Summary.of(block, len(source.articles), since)

    report = {"files": _files(source.tables + source.other_tables)}
    try:
        summary = Summary.total(_parsed(source.tables, summarise, problems), location)
    except InputError as error:
        problems.append(str(error))
        return report
    try:
        summary.check(location)
    except InputError as error:
        problems.append(str(error))
    skipped = summary.skipped() | {"repeated_articles": source.repeated_articles}
    if source.needs_assembly:  # these are known only of whole impressions
        skipped |= {"no_click": 0, "only_clicks": 0}
    return {
        **report,
        "rows": counts["rows"],
        "users": len(summary.users),
        **{name: summary.counts[name] for name in ("candidates", "clicks")},
        **summary.period(),
        "histories": "derived from earlier clicks" if source.derives_histories else "supplied",
        **_about_articles(source.articles),
        "skipped": skipped,
        "remarks": unknown,
        "sampled": summary.clicks_only,
    }


def _titles(location: Input, reading: Reading, problems: list[str], layout: Layout) -> Report:
    tables = open_corpus_tables(location, "train", [layout], reading)
    reading = with_date_order(reading, tables, "published")
    counts, sample = Counter[str](), list[str]()

    def count(rows: Rows, table: Table) -> list[str]:
        if layout == TITLES:
            titles = [record.title for record in records(rows, table, reading)]
            counts["rows"] += len(rows)
            return titles
        kept, more = usable(rows, table, reading)
        counts.update(more, usable=len(kept), keywords=sum(len(r.keywords) for r in kept.values()))
        published(rows, reading)
        return [record.title for record in kept.values()]

    for titles in _parsed(tables, count, problems):
        sample += titles[: SAMPLE - len(sample)]
    report = {"files": _files(tables), "rows": counts["rows"], "language": language_of(sample)}
    if layout == TITLES:
        return report
    if not counts["usable"]:
        problems.append(f"{location} has no usable rows.")
    return report | {
        "usable": counts["usable"],
        "keywords_per_title": counts["keywords"] / max(counts["usable"], 1),
        "dropped": {reason: counts[reason] for reason in DROPPED},
    }


def _saved(location: Location, kind: str) -> Report:
    models = [rec_formats.MODEL, keyword_formats.MODEL]
    forms = [*models, rec_formats.PREPARED_LOG, keyword_formats.PREPARED_CORPUS]
    folder = Folder(location, next((form for form in forms if form.kind == kind), Format(kind)))
    if folder.form in models:
        folder.files  # noqa: B018  # reading them checks their digests
    about = folder.manifest | folder.manifest.get("summary", {})
    shown = "format_version model version rows articles impressions from to"
    return {name: about[name] for name in shown.split() if name in about}


KEYWORDS_FIRST = replace(LABELLED, columns={**LABELLED.columns, "keywords": "keywords keyword"})
"""A table with ids and `tags` is taken for articles, though it could be trained on too."""


def _layout_of(file: File | Frame, reading: Reading) -> Layout:
    """Return the most demanding layout that fits. Bare titles are the last resort."""
    try:
        return open_tables([file], [LISTS, LONG, KEYWORDS_FIRST, ARTICLES, LABELLED], reading)[
            0
        ].header.layout
    except InputError as error:
        try:
            return open_tables([file], [TITLES], reading)[0].header.layout
        except InputError:
            raise error from None


def _layout_in(source: Input, reading: Reading) -> Layout:
    if reading.articles is not None:
        return LISTS
    if isinstance(source, Frame):
        return _layout_of(source, reading)
    if not (files := list(contents(source).values())):
        raise InputError(f"{source} holds no data files.")
    return LISTS if len(files) > 1 and has_log_files(source) else _layout_of(files[0], reading)


def check(data: Data, reading: Reading) -> Report:
    problems: list[str] = []
    if is_feed(data):
        return {"kind": "articles", **_articles(data, reading, problems), "problems": problems}
    source = as_input(data, "given")
    if isinstance(source, Location) and (manifest := read_manifest(source)):
        return {"kind": manifest["kind"], **_saved(source, manifest["kind"]), "problems": problems}
    kinds: dict[str, tuple[str, Callable[..., Report]]] = {
        ARTICLES.name: ("articles", _articles),
        LABELLED.name: ("keyword corpus", partial(_titles, layout=LABELLED)),
        TITLES.name: ("titles", partial(_titles, layout=TITLES)),
    }
    kind, examine = kinds.get(_layout_in(source, reading).name, ("click logs", _logs))
    return {"kind": kind, **examine(source, reading, problems), "problems": problems}
