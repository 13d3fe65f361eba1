"""Keyword corpora: any table of titles and keywords, news2016zh, TNEWS, KPTimes and Toutiao."""

import json
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from newsbase.errors import InputError
from newsbase.io.files import File
from newsbase.io.frames import Frame, Input
from newsbase.io.listing import contents, shards
from newsbase.io.location import Location
from newsbase.io.tables import Headerless, Layout, Rows, Table, open_tables
from newsbase.io.tables.json_objects import JsonObjects
from newsbase.io.tables.prose import all_as_written, as_written, titles_in
from newsbase.io.tables.values import TEXTS, as_text
from newsbase.io.times import PUBLISHED, TIME, times_in
from newsbase.reading import Reading
from newsbase.text.listed import ANY_SEPARATOR, holds_objects, parsed, split_cell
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
OWN_SEPARATORS = {
    ",": ("sentence", "label_desc"),  # TNEWS
    ";": ("keyword", "file_name"),  # KPTimes
    "，": ("news_id", "content"),  # news2016zh
}
"""The separator of each public corpus, with two fields of its JSON."""
DOTTED_AND_DOTLESS = str.maketrans("İı", "ii")
"""Turkish pairs `İ` with `i`, and `I` with `ı`."""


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
    reading = reading.of_titles()
    return open_tables(
        [place] if isinstance(place, Frame) else _files(place, part), layouts, reading
    )


def _files(place: Location, part: str) -> list[File]:
    found = [(SPLIT.search(path[0].lower()), file) for path, file in contents(place).items()]
    if len({split[0] for split, _ in found if split}) < 2:
        return shards(place)
    if not (
        files := [
            file for split, file in found if split and SPLIT_NAMES.get(split[0], split[0]) == part
        ]
    ):
        raise InputError(f"{place} holds several splits, and none is '{part}'. Name one of them.")
    return files


def _separator(table: Table, cell: str) -> str:
    """Return the pattern at which to split. A table that only resembles a corpus may use any."""
    if given := table.header.reading.keyword_separator:
        return re.escape(given)
    names = table.header.names if isinstance(table, JsonObjects) else ()
    for own, (field, other) in OWN_SEPARATORS.items():
        if field in names and (other in names or own in cell):
            return own
    return ANY_SEPARATOR


def _first_forms(given: Any) -> Any:
    """Keep the first of each inner list: of a keyword's variants, or of a keyword and its score."""
    if isinstance(given, str) and holds_objects(given.lstrip()):
        given = parsed(given)
    if not isinstance(given, list):
        return given
    return [next(iter(each), None) if isinstance(each, list | tuple) else each for each in given]


def _keywords(given: Any, title: str, rows: Rows, table: Table) -> list[str]:
    if isinstance(given, list):
        return [as_written(as_text(each), rows) for each in given]
    text = as_written(as_text(given).strip(), rows)
    if bare(text) == bare(title):  # news2016zh often repeats the title here, commas and all
        return [text]
    return split_cell(text, _separator(table, text))


def _is_nested(given: Any) -> bool:
    if isinstance(given, str):
        return holds_objects(given.lstrip())
    items = given if isinstance(given, list) else [given]
    return any(isinstance(item, list | dict) for item in items)


def records(rows: Rows, table: Table, with_keywords: bool = True) -> Iterator[Record]:
    if table.format == TOUTIAO.name:
        lines = [line.split("_!_") for line in rows.values("line")]
        rows.refuse([len(each) < 5 for each in lines], "expected five fields separated by _!_")
        for each in lines:
            yield Record(json.dumps(each[0]), "_!_".join(each[3:-1]), each[-1].split(","))
        return
    given = list(map(_first_forms, rows.cells("keywords" if with_keywords else "")))
    name: str | None = rows.names.get("keywords", "keywords")
    rows.refuse(
        list(map(_is_nested, given)),
        f"'{name}' must be text, or a list of texts, not {{}}. Name a field of its objects with "
        f"--column keywords={name}.FIELD",
        given,
    )
    titles = titles_in(rows, table).to_pylist()
    abstracts = all_as_written(rows.optional("abstract"), rows).to_pylist()
    for identity, title, keywords, abstract in zip(
        rows.values("id"), titles, given, abstracts, strict=True
    ):
        name = None if identity is None else json.dumps(identity, ensure_ascii=False, default=str)
        listed = [] if keywords is None else _keywords(keywords, title, rows, table)
        yield Record(name, title, listed, _abstract(abstract))


def readable(title: str, length: int = MAX_TITLE) -> str:
    """Return the title as models read it: tidied, and cut to its first characters."""
    return tidy(title[: 4 * length])[:length]


def _abstract(text: str | None) -> str | None:
    return readable(text, MAX_ABSTRACT) or None if text else None


def distinct(keywords: Iterable[str]) -> list[str]:
    """Return the first spelling of each keyword."""
    spellings = dict[str, str]()
    for keyword in keywords:
        spellings.setdefault(fold(keyword).translate(DOTTED_AND_DOTLESS), keyword)
    return list(spellings.values())


def usable(
    rows: Rows, table: Table, labelled: bool = True
) -> tuple[dict[int, Record], Counter[str]]:
    """Return the tidied rows to learn from, by their numbers, and counts of those dropped."""
    found, kept = list(records(rows, table)), {}
    rows.refuse(
        [len(record.keywords) > MAX_KEYWORDS for record in found],
        f"there are more keywords than the limit of {MAX_KEYWORDS:,}",
    )
    counts = Counter(rows=len(rows), generated=rows.values("generated").count(True))
    for number, record in enumerate(found):
        key, keywords = bare(record.title), distinct(filter(None, map(readable, record.keywords)))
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
    rows: Rows, table: Table, labelled: bool = True
) -> tuple[pa.Table, Counter[str]]:
    """Return the usable rows in the schema CORPUS, and the counts of `usable`."""
    kept, counts = usable(rows, table, labelled)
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
        "published": times_in(rows, table, "published").take(numbers),
    }
    return pa.table(columns, schema=CORPUS), counts


def titles_table(
    titles: list[str], abstracts: list[str | None], with_words: bool = True
) -> pa.Table:
    """Return headlines in the form that models take: `title`, `words` and `abstract`."""
    texts = list(map(readable, titles))
    columns: dict[str, Iterable[Any]] = {"title": texts, "abstract": map(_abstract, abstracts)}
    if with_words:
        columns["words"] = map(words, texts)
    return pa.table({n: pa.array(each, CORPUS.field(n).type) for n, each in columns.items()})


def full_texts(titles: pa.Table) -> list[str]:
    """Return each title, followed by its abstract if it has one."""
    pairs = zip(titles["title"].to_pylist(), titles["abstract"].to_pylist(), strict=True)
    return [f"{title}. {abstract}" if abstract else title for title, abstract in pairs]
