"""Keyword corpora: any table of titles and keywords, news2016zh, TNEWS, KPTimes and Toutiao."""

import json
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import pyarrow as pa

from newsbase.errors import InputError
from newsbase.io.files import contents, shards
from newsbase.io.frames import Frame, Input
from newsbase.io.tables import Headerless, Layout, Rows, Table, open_tables
from newsbase.io.tables.json_lines import JsonLines
from newsbase.io.tables.rows import TEXTS, as_text
from newsbase.reading import Reading
from newsbase.text.listed import ANY_SEPARATOR, split_cell
from newsbase.text.words import bare, fold, tidy, words

MAX_TITLE = 200
"""Only this many characters of a title are read."""
MAX_KEYWORDS = 1_000
DROPPED = ("no_title", "no_keywords", "keywords_equal_title")

CORPUS = pa.schema(
    [
        ("position", pa.int64()),  # rises through the input
        ("id", pa.string()),  # as JSON, so that a number stays a number
        ("title", pa.string()),
        ("keywords", TEXTS),  # as spelled, without repeats
        ("words", TEXTS),  # of the title
        ("keyword_words", pa.list_(TEXTS)),
        ("hash", pa.int64()),  # of the bare title: duplicates share it
    ]
)


TOUTIAO = Headerless("Toutiao", r"\d+_!_", ("line",))
TITLES = Layout(
    "titles",
    {
        "title": "title sentence",
        "keywords": "keywords keyword",
        "id": "id article_id news_id",
        "generated": "generated",  # by `keywords sample`
    },
    required=("title",),
    headerless=(TOUTIAO, Headerless("plain text", "", ("title",))),
    sparse=("keywords",),
)
LABELLED = replace(
    TITLES, name="keyword corpus", required=("title", "keywords"), headerless=(TOUTIAO,)
)
SPLIT = re.compile(r"(?<![a-z])(train|test|valid|dev)(?=(ing|ation)?(?![a-z]))")
OWN_SEPARATORS = {"sentence": ",", "keyword": ";", "news_id": "，"}
"""The separators of TNEWS, KPTimes and news2016zh, by a field that only that corpus has."""


class Record(NamedTuple):
    id: str | None
    """The row's id as JSON, so that a number stays a number."""
    title: str
    keywords: list[str]


def open_corpus_tables(place: Input, part: str, layout: Layout, reading: Reading) -> list[Table]:
    """Open a corpus's tables. From a folder with `train.*` and `test.*`, only `part` is taken."""
    if isinstance(place, Frame):
        return open_tables([place], [layout], reading)
    found = [(SPLIT.search(path[0].lower()), file) for path, file in contents(place).items()]
    if len({split[0] for split, _ in found if split}) < 2:
        return open_tables(shards(place), [layout], reading)
    if not (files := [file for split, file in found if split and split[0] == part]):
        raise InputError(f"{place} holds several splits, and none is '{part}'. Name one of them.")
    return open_tables(files, [layout], reading)


def _separator(table: Table, reading: Reading) -> str:
    if reading.keyword_separator:
        return re.escape(reading.keyword_separator)
    names = table.header.read.values() if isinstance(table, JsonLines) else ()
    return next((own for name, own in OWN_SEPARATORS.items() if name in names), ANY_SEPARATOR)


def _first_forms(given: Any) -> Any:
    """Keep the first of each keyword's variants, where KPTimes lists several."""
    if not isinstance(given, list):
        return given
    return [next(iter(each), None) if isinstance(each, list) else each for each in given]


def _keywords(given: Any, title: str, separator: str) -> list[str]:
    if isinstance(given, list):
        return list(map(as_text, given))
    text = as_text(given).strip()
    if bare(text) == bare(title):  # news2016zh often repeats the title here, commas and all
        return [text]
    return split_cell(text, separator)


def records(rows: Rows, table: Table, reading: Reading) -> Iterator[Record]:
    if table.format == TOUTIAO.name:
        lines = [line.split("_!_") for line in rows.values("line")]
        rows.refuse([len(each) < 5 for each in lines], "expected five fields separated by _!_")
        for each in lines:
            yield Record(json.dumps(each[0]), "_!_".join(each[3:-1]), each[-1].split(","))
        return
    separator, given = _separator(table, reading), list(map(_first_forms, rows.values("keywords")))
    items = (each if isinstance(each, list) else [each] for each in given)
    nested = [any(isinstance(item, list | dict) for item in each) for each in items]
    rows.refuse(nested, "'keywords' must be text, or a list of texts")
    titles = rows.text("title").to_pylist()
    for identity, title, keywords in zip(rows.values("id"), titles, given, strict=True):
        name = None if identity is None else json.dumps(identity, ensure_ascii=False, default=str)
        yield Record(name, title, _keywords(keywords, title, separator))


def readable(title: str) -> str:
    """Return the title as models read it: tidied, and cut to MAX_TITLE characters."""
    return tidy(title[: 4 * MAX_TITLE])[:MAX_TITLE]


def usable(
    rows: Rows, table: Table, reading: Reading
) -> tuple[list[tuple[int, Record]], Counter[str]]:
    """Return the tidied rows to learn from, with their positions, and counts of those dropped."""
    found, kept = list(records(rows, table, reading)), []
    rows.refuse(
        [len(record.keywords) > MAX_KEYWORDS for record in found],
        f"there are more keywords than the limit of {MAX_KEYWORDS:,}",
    )
    counts = Counter(rows=len(rows), generated=rows.values("generated").count(True))
    for position, record in zip(rows.positions, found, strict=True):
        key, distinct = bare(record.title), dict[str, str]()
        for keyword in filter(None, map(readable, record.keywords)):
            distinct.setdefault(fold(keyword), keyword)
        keywords = list(distinct.values())
        if not key:
            counts["no_title"] += 1
        elif not keywords:
            counts["no_keywords"] += 1
        elif len(keywords) == 1 and bare(keywords[0]) == key:
            counts["keywords_equal_title"] += 1
        else:
            kept.append((position, Record(record.id, readable(record.title), keywords)))
    return kept, counts


def segmented_rows(rows: Rows, table: Table, reading: Reading) -> tuple[pa.Table, Counter[str]]:
    """Return the usable rows in the schema CORPUS, and the counts of `usable`."""
    kept, counts = usable(rows, table, reading)
    segmented = [
        (
            at,
            *row,
            words(row.title),
            list(map(words, row.keywords)),
            zlib.crc32(bare(row.title).encode()),
        )
        for at, row in kept
    ]
    columns = list(zip(*segmented, strict=True))
    return pa.table(columns, schema=CORPUS) if kept else CORPUS.empty_table(), counts


def titles_table(titles: list[str]) -> pa.Table:
    """Return headlines in the form that models take: `title` and `words`."""
    texts = list(map(readable, titles))
    segmented = pa.array(list(map(words, texts)), TEXTS)
    return pa.table({"title": pa.array(texts, pa.string()), "words": segmented})
