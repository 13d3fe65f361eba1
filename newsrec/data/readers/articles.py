"""Tables of articles."""

import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from newsbase.errors import InputError
from newsbase.io.files import File
from newsbase.io.frames import Data, Frame
from newsbase.io.lines import Lines, Text
from newsbase.io.tables import Headerless, Layout, Rows, Table, open_tables, pieces
from newsbase.io.tables.prose import all_as_written, titles_in
from newsbase.io.times import PUBLISHED, times_in
from newsbase.ragged import flat, with_column
from newsbase.reading import DEFAULT_READING, Reading
from newsbase.text.urls import clean_urls
from newsbase.text.words import bare, fold, tidy
from newsrec.data import schema
from newsrec.data.attributes import check_names
from newsrec.data.mind import mentions
from newsrec.data.readers import cards
from newsrec.data.readers.dates import MIND, settled
from newsrec.data.readers.files import article_files

NO_TITLE = re.compile(r"[\d\W]*(T[\d\W]*Z?)?|https?://\S*")
"""Matches a number, a date or a link."""


def _is_mind(lines: list[list[str]]) -> bool:
    """Tell MIND's columns from those of another table that has lost its header."""
    first = lines[0]
    has_entities = len(first) in (8, 9) and first[6].lstrip('"')[:1] in ("", "[")
    if has_entities or re.fullmatch(r'"?N\d+"?', first[0]):
        return True
    lengths = np.sum([list(map(len, cells[1:4])) for cells in lines if len(cells) > 3], axis=0)
    return lengths.argmax() == 2 and not NO_TITLE.fullmatch(first[3].strip())


ARTICLES = Layout(
    "articles",
    {
        "id": "article_id news_id item_id id",
        "title": "title",
        # EB-NeRD's `category` is a number.
        "topic": "topic category_str category section",
        "published": PUBLISHED,
        "added": "added_to_store",
        "abstract": "abstract subtitle",
        "entities": "title_entities entities",
        "subtopic": "subtopic subcategory",
        "url": "url link canonical_url permalink",
        "image": "image image_url thumbnail",
        "tags": "tags",
        "attributes": "attributes",
        "expires": "expires expires_at",
    },
    required=("id", "title"),
    headerless=(
        Headerless(
            MIND,
            # An id with a digit, or entities in their place: either is no header.
            r'[^\t]*\d[^\t]*(\t[^\t]*){3}|([^\t]*\t){6}("?\[|\t)',
            (
                "id",
                "topic",
                "subtopic",
                "title",
                "abstract",
                "url",
                "entities",
                "more",
                "published",
            ),
            least=4,
            fits=_is_mind,
        ),
    ),
)


def open_articles(files: Sequence[File | Frame], reading: Reading) -> list[Table]:
    """Open tables of articles, with the columns that are named as attributes."""
    named = {cards.NAMED + name: bare(name) for name in reading.attributes}
    check_names(dict.fromkeys(reading.attributes))
    layout = replace(ARTICLES, columns={**ARTICLES.columns, **named})
    tables = open_tables(files, [layout], reading.of("articles"))
    for name in reading.attributes:
        if not any(cards.NAMED + name in table.header for table in tables):
            found = ", ".join(tables[0].header.all_names[:20])
            raise InputError(f"{files[0]} has no column '{name}' for --attribute; it has: {found}.")
    # MIND and a store's export hold text as it was shown.
    plain = [
        t.with_options(verbatim=True) if t.format == MIND or is_export(t) else t for t in tables
    ]
    return settled(plain, "published")


def is_export(articles: Table) -> bool:
    return "added_to_store" in articles.header.names


def _is_edit(name: str, old: str, new: str) -> bool:
    """Return whether two titles of one id are of one article. A URL always stands for one."""
    return "/" in name or SequenceMatcher(None, fold(old), fold(new)).ratio() >= 0.4


def parse_rows(rows: Rows, table: Table, seen: dict[str, str]) -> pa.Table:
    """Parse rows of articles. `seen` holds the title of each id that the table has given so far."""
    ids, titles, reading = rows.ids("id"), titles_in(rows, table), table.header.reading
    ids = clean_urls(ids) if reading.clean_urls else ids
    rows.refuse(pc.match_substring_regex(ids, r"\s"), "the id '{}' holds white space", ids)
    rows.refuse(
        pc.greater(pc.utf8_length(titles), schema.MAX_TITLE),
        f"the title is longer than the limit of {schema.MAX_TITLE:,} characters",
    )
    if not reading.last_title:
        pairs = zip(ids.to_pylist(), titles.to_pylist(), strict=True)
        earlier = ((name, seen.setdefault(name, title), title) for name, title in pairs)
        rows.refuse(
            [old != new and not _is_edit(name, old, new) for name, old, new in earlier],
            "the id {} already stands for another title. If it was rewritten, give --last-title",
            ids,
        )
    columns = {"id": ids, "title": titles, "tags": cards.tags_of(rows)}
    columns |= {name: all_as_written(rows.optional(name), rows) for name in ("abstract", "topic")}
    columns |= {name: cards.texts_of(rows, name) for name in ("subtopic", "url", "image")}
    columns |= {name: times_in(rows, table, name) for name in ("published", "added", "expires")}
    columns["entities"] = cards.entities_of(rows)
    columns["attributes"] = cards.attributes_of(rows, reading.attributes)
    return pa.table(columns, schema.ARTICLES)


def _one_spelling(topics: pa.Array) -> pa.Array:
    """Give topics that differ only in case, width or spacing their commonest spelling."""
    counts = sorted(topics.drop_null().value_counts().to_pylist(), key=lambda each: -each["counts"])
    given, usual = [each["values"] for each in counts], dict[str, str]()
    spelled = [usual.setdefault(fold(tidy(topic)), tidy(topic)) for topic in given]
    return pa.array(spelled, pa.string()).take(pc.index_in(topics, pa.array(given, pa.string())))


def parse_articles(
    tables: Sequence[Table], problems: list[str] | None = None
) -> tuple[pa.Table, int]:
    """Return the articles, and how many repeated rows were left out.

    An id's last row counts, so that a later day's export can correct a headline.
    """
    parts = []
    for table in tables:
        parser = partial(parse_rows, seen={})
        parts += [part for piece in pieces([table]) for part in piece.parse(parser, problems)]
    if not parts:
        raise InputError(f"{tables[0].file} has no articles.")
    every = pa.concat_tables(parts)
    ids, last = flat(every["id"]), np.zeros(len(every), np.int64)
    first = pc.index_in(ids, ids).to_numpy()
    np.maximum.at(last, first, np.arange(len(every)))
    articles = every.take(last[np.unique(first)]).combine_chunks()
    if not pc.any(pc.not_equal(articles["title"], "")).as_py():
        raise InputError(f"{tables[0].file}: every title is empty.")
    topics = _one_spelling(flat(articles["topic"]))
    articles = with_column(articles, "topic", topics)
    return articles, len(every) - len(articles)


def read_articles(articles: Data, reading: Reading = DEFAULT_READING) -> pa.Table:
    """Read a table of articles, a feed, or the table that is in a folder of logs."""
    return parse_articles(open_articles(article_files(articles), reading))[0]


def with_entity_vectors(articles: pa.Table, files: Sequence[File]) -> pa.Table:
    """Add the vectors that MIND's entity_embedding.vec gives for each title's entities."""
    kind = schema.ENTITY_VECTORS
    if not files:
        return articles.append_column(kind, [pa.nulls(len(articles), kind.type)])
    vectors: dict[str, np.ndarray] = {}
    width = 0
    for lines in (Lines(chunk) for file in files for chunk in Text(file).chunks()):
        for row, (entity, *numbers) in enumerate(map(str.split, lines.text.to_pylist())):
            width = width or len(numbers)
            try:
                vectors[entity] = np.array(numbers, np.float32).reshape(width)
            except ValueError:
                raise lines.error(row, f"expected an entity and {width} numbers") from None
    named = (mentions(text) for text in articles["entities"].to_pylist())
    found = [[{"id": e, "vector": vectors[e]} for e in each if e in vectors] for each in named]
    return articles.append_column(kind, [pa.array(found, kind.type)])
