"""Keyword corpora: JSON lines (ours, news2016zh, TNEWS, KPTimes) and Toutiao's text format."""

import json
import zlib
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa
import regex

from newsbase.lines import Chunk, Lines
from newsbase.text import bare, fold, tidy, words

MAX_TITLE = 200
"""Only this many characters of a title are read."""
MAX_KEYWORDS = 1_000

TEXTS = pa.list_(pa.string())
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


class _Fields(msgspec.Struct):
    """Whatever else a line holds, such as the article's body, is skipped and never decoded."""

    title: str | msgspec.UnsetType | None = msgspec.UNSET
    sentence: str | msgspec.UnsetType = msgspec.UNSET  # TNEWS
    keywords: list[str] | str | msgspec.UnsetType | None = msgspec.UNSET
    keyword: str | msgspec.UnsetType = msgspec.UNSET  # KPTimes
    id: Any = None
    news_id: Any = None  # news2016zh
    generated: Any = False  # by `keywords sample`


class Record(NamedTuple):
    id: Any
    title: str
    keywords: list[str] | None
    """None when the line has no such field."""
    generated: bool = False


def _from_json(fields: _Fields) -> Record:
    title = fields.sentence if fields.title is msgspec.UNSET else fields.title
    if title is msgspec.UNSET:
        raise ValueError("there is no 'title' field")
    title, given = title or "", fields.keywords
    if isinstance(given, str):
        if fields.sentence is not msgspec.UNSET:  # TNEWS is cut from Toutiao
            separator = ","
        else:
            separator = "，" if fields.news_id is not None else "[,，;；]"
        # news2016zh often repeats the title here, commas and all.
        keywords = [given] if bare(given) == bare(title) else regex.split(separator, given)
    elif given is not msgspec.UNSET:
        keywords = given or []
    else:
        keywords = None if fields.keyword is msgspec.UNSET else fields.keyword.split(";")
    identity = fields.news_id if fields.id is None else fields.id
    return Record(identity, title, keywords, fields.generated is True)


def _from_toutiao(line: str) -> Record:
    fields = line.split("_!_")
    if len(fields) < 5:
        raise ValueError("expected a JSON object, or Toutiao's five fields separated by _!_")
    return Record(fields[0], "_!_".join(fields[3:-1]), fields[-1].split(","))


def records(lines: Lines) -> Iterator[Record]:
    decode = msgspec.json.Decoder(_Fields).decode
    for row, line in enumerate(lines.text.to_pylist()):
        try:
            if line.lstrip().startswith(("{", "[")):
                yield _from_json(decode(line))
            else:
                yield _from_toutiao(line)
        except (msgspec.MsgspecError, ValueError) as error:
            expected = "expected one JSON object per line: " * isinstance(
                error, msgspec.DecodeError
            )
            raise lines.error(row, f"{expected}{error}") from None


def readable(title: str) -> str:
    """The title as models read it."""
    return tidy(title[: 4 * MAX_TITLE])[:MAX_TITLE]


def read_corpus(chunk: Chunk) -> tuple[pa.Table, Counter[str]]:
    """A chunk's usable rows, segmented, and counts of what was read and dropped."""
    lines, rows = Lines(chunk), []
    counts = Counter(rows=len(lines))
    for row, (position, record) in enumerate(zip(lines.positions, records(lines), strict=True)):
        title, key = readable(record.title), bare(record.title)
        if len(record.keywords or ()) > MAX_KEYWORDS:
            raise lines.error(row, f"there are more keywords than the limit of {MAX_KEYWORDS:,}")
        distinct: dict[str, str] = {}
        for keyword in filter(None, map(readable, record.keywords or ())):
            distinct.setdefault(fold(keyword), keyword)
        keywords = list(distinct.values())
        counts["generated"] += record.generated
        if record.keywords is None:
            counts["no_keywords_field"] += 1
        elif not key:
            counts["no_title"] += 1
        elif not keywords:
            counts["no_keywords"] += 1
        elif len(keywords) == 1 and bare(keywords[0]) == key:
            counts["keywords_equal_title"] += 1
        else:
            identity = None if record.id is None else json.dumps(record.id, ensure_ascii=False)
            segmented = words(title), list(map(words, keywords))
            rows.append((position, identity, title, keywords, *segmented, zlib.crc32(key.encode())))
    columns = list(zip(*rows, strict=True))
    return pa.table(columns, schema=CORPUS) if rows else CORPUS.empty_table(), counts


def titles_table(titles: list[str]) -> pa.Table:
    """Bare headlines in the form that models take."""
    texts = list(map(readable, titles))
    segmented = pa.array(list(map(words, texts)), TEXTS)
    return pa.table({"title": pa.array(texts, pa.string()), "words": segmented})
