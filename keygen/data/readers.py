"""Keyword corpora: any table of titles and keywords, news2016zh, TNEWS, KPTimes and Toutiao."""

import json
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from newsbase.errors import InputError
from newsbase.io.files import contents, shards
from newsbase.io.frames import Frame, Input
from newsbase.io.tables import Headerless, Layout, Rows, Table, open_tables
from newsbase.io.tables.json_lines import JsonLines
from newsbase.io.tables.rows import TEXTS, as_text
from newsbase.io.times import PUBLISHED, TIME, times_in
from newsbase.reading import Reading
from newsbase.text.listed import ANY_SEPARATOR, split_cell
from newsbase.text.words import bare, fold, tidy, words

MAX_TITLE = 200
"""Only this many characters of a title are read."""
MAX_ABSTRACT = 500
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
        ("abstract", pa.string()),
        ("published", TIME),
    ]
)


TOUTIAO = Headerless("Toutiao", r"\d+_!_", ("line",))
TITLES = Layout(
    "titles",
    {
        "title": "title sentence",
        "keywords": "keywords keyword tags",
        "abstract": "abstract",
        "published": f"{PUBLISHED} date",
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
SPLIT = re.compile(r"(?<![a-z])(train|test|valid|val|dev)(?=(ing|ation)?(?![a-z]))")
SPLIT_NAMES = {"dev": "valid", "val": "valid"}
OWN_SEPARATORS = {"sentence": ",", "keyword": ";", "news_id": "，"}
"""The separators of TNEWS, KPTimes and news2016zh, by a field that only that corpus has."""


class Record(NamedTuple):
    id: str | None
    """The row's id as JSON, so that a number stays a number."""
    title: str
    keywords: list[str]
    abstract: str | None = None


def open_corpus_tables(
    place: Input, part: str, layouts: Sequence[Layout], reading: Reading
) -> list[Table]:
    """Open a corpus's tables. From a folder with `train.*` and `test.*`, only `part` is taken."""
    if isinstance(place, Frame):
        return open_tables([place], layouts, reading)
    found = [(SPLIT.search(path[0].lower()), file) for path, file in contents(place).items()]
    if len({split[0] for split, _ in found if split}) < 2:
        return open_tables(shards(place), layouts, reading)
    if not (
        files := [
            file for split, file in found if split and SPLIT_NAMES.get(split[0], split[0]) == part
        ]
    ):
        raise InputError(f"{place} holds several splits, and none is '{part}'. Name one of them.")
    return open_tables(files, layouts, reading)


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
    titles, abstracts = rows.text("title").to_pylist(), rows.optional("abstract").to_pylist()
    for identity, title, keywords, abstract in zip(
        rows.values("id"), titles, given, abstracts, strict=True
    ):
        name = None if identity is None else json.dumps(identity, ensure_ascii=False, default=str)
        yield Record(name, title, _keywords(keywords, title, separator), _abstract(abstract))


def readable(title: str, length: int = MAX_TITLE) -> str:
    """Return the title as models read it: tidied, and cut to its first characters."""
    return tidy(title[: 4 * length])[:length]


def _abstract(text: str | None) -> str | None:
    return readable(text or "", MAX_ABSTRACT) or None


def published(rows: Rows, reading: Reading) -> pa.Array:
    if "published" not in rows:
        return pa.nulls(len(rows), TIME)
    return times_in(rows, "published", reading.timezone, reading.date_order)


def usable(
    rows: Rows, table: Table, reading: Reading, labelled: bool = True
) -> tuple[dict[int, Record], Counter[str]]:
    """Return the tidied rows to learn from, by their numbers, and counts of those dropped."""
    found, kept = list(records(rows, table, reading)), {}
    rows.refuse(
        [len(record.keywords) > MAX_KEYWORDS for record in found],
        f"there are more keywords than the limit of {MAX_KEYWORDS:,}",
    )
    counts = Counter(rows=len(rows), generated=rows.values("generated").count(True))
    for number, record in enumerate(found):
        key, distinct = bare(record.title), dict[str, str]()
        for keyword in filter(None, map(readable, record.keywords)):
            distinct.setdefault(fold(keyword), keyword)
        keywords = list(distinct.values())
        if not key:
            counts["no_title"] += 1
        elif labelled and not keywords:
            counts["no_keywords"] += 1
        elif len(keywords) == 1 and bare(keywords[0]) == key:
            counts["keywords_equal_title"] += 1
        else:
            kept[number] = record._replace(title=readable(record.title), keywords=keywords)
    return kept, counts


def segmented_rows(
    rows: Rows, table: Table, reading: Reading, labelled: bool = True
) -> tuple[pa.Table, Counter[str]]:
    """Return the usable rows in the schema CORPUS, and the counts of `usable`."""
    kept, counts = usable(rows, table, reading, labelled)
    numbers, found = np.array(list(kept), np.int64), kept.values()
    columns = {
        "position": rows.positions[numbers],
        "id": [row.id for row in found],
        "title": [row.title for row in found],
        "keywords": [row.keywords for row in found],
        "words": [words(row.title) for row in found],
        "keyword_words": [list(map(words, row.keywords)) for row in found],
        "hash": [zlib.crc32(bare(row.title).encode()) for row in found],
        "abstract": [row.abstract for row in found],
        "published": published(rows, reading).take(numbers),
    }
    return pa.table(columns, schema=CORPUS), counts


def titles_table(titles: list[str], abstracts: list[str | None]) -> pa.Table:
    """Return headlines in the form that models take: `title`, `words` and `abstract`."""
    texts = list(map(readable, titles))
    columns = {"title": texts, "words": map(words, texts), "abstract": map(_abstract, abstracts)}
    return pa.table({n: pa.array(each, CORPUS.field(n).type) for n, each in columns.items()})


def full_texts(titles: pa.Table) -> list[str]:
    """Return each title, followed by its abstract if it has one."""
    pairs = zip(titles["title"].to_pylist(), titles["abstract"].to_pylist(), strict=True)
    return [f"{title}. {abstract}" if abstract else title for title, abstract in pairs]
