"""A publisher's fixed list of tags, with optional synonyms and descriptions."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from keygen.data.readers import CORPUS, MAX_ABSTRACT, readable
from keygen.spelling import key_of, key_of_text
from newsbase.errors import InputError
from newsbase.io.frames import Data, Frame, as_input
from newsbase.io.listing import shards
from newsbase.io.tables import Headerless, Layout, Rows, Table, open_tables, pieces
from newsbase.io.tables.prose import all_as_written, as_written
from newsbase.io.tables.values import as_text
from newsbase.ragged import with_column
from newsbase.reading import DEFAULT_READING, Reading
from newsbase.text.listed import split_cell
from newsbase.text.words import bare

FILE = "taxonomy.json"
MAX_TAGS = 100_000
TAXONOMY = Layout(
    "taxonomy",
    {
        "tag": "tag tags name label keyword term",
        "synonyms": "synonyms aliases",
        "description": "description definition",
    },
    required=("tag",),
    headerless=(Headerless("plain text", "", ("tag",)),),
)


class Tag(NamedTuple):
    name: str
    synonyms: list[str]
    description: str


def _tags(rows: Rows, table: Table) -> list[Tag]:
    def synonyms(cell: object) -> list[str]:
        items = (
            cell if isinstance(cell, list) else split_cell(as_written(as_text(cell), rows).strip())
        )
        return list(filter(bare, map(readable, map(as_text, items))))

    names, descriptions = (
        all_as_written(rows.optional(column).fill_null(""), rows).to_pylist()
        for column in ("tag", "description")
    )
    cells = zip(names, rows.cells("synonyms"), descriptions, strict=True)
    return [
        Tag(readable(name), synonyms(others), readable(description, MAX_ABSTRACT))
        for name, others, description in cells
        if bare(name)
    ]


@dataclass(frozen=True)
class Taxonomy:
    tags: list[Tag]
    """No two have the same key."""

    @staticmethod
    def read(data: Data, reading: Reading = DEFAULT_READING) -> "Taxonomy":
        """Read a table, or a text file with a tag per line. A repeated tag's rows are merged."""
        source = as_input(data, TAXONOMY.name)
        own = replace(reading, where=()).of(TAXONOMY.name)  # --where is for the titles
        tables = open_tables(
            [source] if isinstance(source, Frame) else shards(source), [TAXONOMY], own
        )
        by_key: dict[str, Tag] = {}
        for found in (tags for piece in pieces(tables) for tags in piece.parse(_tags)):
            for tag in found:
                first = by_key.get(key := key_of_text(tag.name), Tag(tag.name, [], ""))
                description = first.description or tag.description
                by_key[key] = Tag(first.name, first.synonyms + tag.synonyms, description)
            if len(by_key) > MAX_TAGS:
                raise InputError(f"{source} has more tags than the limit of {MAX_TAGS:,}.")
        if not by_key:
            raise InputError(f"{source} has no tags.")
        return Taxonomy(list(by_key.values()))

    @staticmethod
    def load(files: Mapping[str, bytes]) -> "Taxonomy | None":
        return Taxonomy([Tag(*each) for each in json.loads(files[FILE])]) if FILE in files else None

    def files(self) -> dict[str, bytes]:
        return {FILE: json.dumps(self.tags, ensure_ascii=False).encode()}

    @cached_property
    def names(self) -> dict[str, str]:
        """Each tag's spelling by its key, in the order of `tags`."""
        return {key_of_text(tag.name): tag.name for tag in self.tags}

    @cached_property
    def numbers(self) -> dict[str, list[int]]:
        """The tags that a key stands for: the one that it names, or all that it is a synonym of."""
        found: dict[str, list[int]] = {}
        for number, tag in enumerate(self.tags):
            for synonym in tag.synonyms:
                found.setdefault(key_of_text(synonym), []).append(number)
        return found | {key: [number] for number, key in enumerate(self.names)}

    def applied(self, corpus: pa.Table) -> pa.Table:
        """Replace the keywords by their tags, and leave out the rows that then have none."""
        keys = list(self.names)
        numbers = [
            dict.fromkeys(n for words in keywords for n in self.numbers.get(key_of(words), ()))
            for keywords in corpus["keyword_words"].to_pylist()
        ]
        columns = {
            "keywords": [[self.tags[n].name for n in own] for own in numbers],
            "keyword_words": [[[keys[n]] for n in own] for own in numbers],
        }
        for name, values in columns.items():
            corpus = with_column(corpus, name, pa.array(values, CORPUS.field(name).type))
        return corpus.filter(np.array(list(map(bool, numbers)), bool))
