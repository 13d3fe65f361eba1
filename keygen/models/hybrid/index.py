"""What the hybrid model remembers of its training titles, as three sparse matrices."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors.numpy
from scipy import sparse

from keygen.data.splits import draw
from keygen.spelling import key_of, keyword_frame
from newsbase.ragged import Ragged, flat

MAX_PHRASE_WORDS = 5
MAX_PHRASE_BYTES = 40
JOINERS = frozenset("·•・-.'&+:/")
"""Marks that a name may hold, as in 迈克尔·乔丹."""


class Phrases(NamedTuple):
    """The runs of words in some titles that could be keywords."""

    title: np.ndarray
    first: np.ndarray
    last: np.ndarray
    keys: pl.Series

    @staticmethod
    def of(titles: Sequence[Sequence[str]]) -> "Phrases":
        places, keys = [], []
        for row, words in enumerate(titles):
            plain = [word[0].isalnum() for word in words]
            seen = set()
            for first in (i for i, is_plain in enumerate(plain) if is_plain):
                key = ""
                for last in range(first, min(first + MAX_PHRASE_WORDS, len(words))):
                    key += words[last]
                    too_long = last > first and len(key.encode()) > MAX_PHRASE_BYTES
                    if too_long or not (plain[last] or words[last] in JOINERS):
                        break
                    if plain[last] and key not in seen:
                        seen.add(key)
                        places.append((row, first, last))
                        keys.append(key)
        title, first_words, last_words = np.array(places, np.int32).reshape(-1, 3).T
        return Phrases(title, first_words, last_words, pl.Series("key", keys, pl.String))


def terms_of(titles: Sequence[Sequence[str]]) -> pl.DataFrame:
    """Return `row` and `key` of the terms by which titles are compared.

    They are words, and pairs of Han characters, which still match where jieba cuts a name
    differently.
    """
    terms = [
        [word for word in words if word[0].isalnum()]
        + [a + b for a, b in pairwise(key_of(words)) if "一" <= a <= "鿿" and "一" <= b <= "鿿"]
        for words in titles
    ]
    frame = pl.DataFrame({"key": pl.Series(terms, dtype=pl.List(pl.String))})
    return frame.with_row_index("row").explode("key").drop_nulls()


def ones(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """Return a matrix with 1 at each (row, column). A column of -1 is left out."""
    known = columns >= 0
    where = rows[known].astype(np.int32), columns[known].astype(np.int32)
    matrix = sparse.csr_array((np.ones(known.sum(), np.float32), where), shape)
    matrix.data[:] = 1
    return matrix


@dataclass(frozen=True)
class Index:
    """Rows are titles. Columns are `keys`: every keyword, and each recurring phrase or term."""

    keys: pl.Series
    """The text of each column, sorted."""
    fold: np.ndarray
    """A number in [0, 1) per title, by which training leaves a title's own fold out."""
    terms: sparse.csr_array
    phrases: sparse.csr_array
    keywords: sparse.csr_array

    @staticmethod
    def of(corpus: pa.Table) -> "Index":
        parts: list[list[pl.DataFrame]] = [[], []]
        for start in range(0, len(corpus), 10_000):
            titles = corpus["words"].slice(start, 10_000).to_pylist()
            found = Phrases.of(titles)
            frames = terms_of(titles), pl.DataFrame({"row": found.title, "key": found.keys})
            for part, frame in zip(parts, frames, strict=True):
                part.append(frame.unique().with_columns(pl.col("row").cast(pl.Int64) + start))
        terms, phrases, keywords = *map(pl.concat, parts), keyword_frame(corpus)
        recurring = [
            frame["key"].filter(frame["key"].is_duplicated()) for frame in (terms, phrases)
        ]
        keys = pl.concat([*recurring, keywords["key"]]).unique().sort()
        shape = len(corpus), len(keys)
        matrices = (
            ones(frame["row"].to_numpy(), look_up(keys, frame["key"]), shape)
            for frame in (terms, phrases, keywords)
        )
        return Index(keys, draw(corpus, "fold"), *matrices)

    def only(self, titles: np.ndarray) -> "Index":
        matrices = (matrix[titles] for matrix in (self.terms, self.phrases, self.keywords))
        return Index(self.keys, self.fold[titles], *matrices)

    def files(self) -> dict[str, bytes]:
        arrays = {"fold": self.fold}
        for name in ("terms", "phrases", "keywords"):
            matrix = getattr(self, name)
            arrays |= {name: matrix.indices, f"{name}_offsets": matrix.indptr}
        keys = io.BytesIO()
        pq.write_table(pa.table({"key": self.keys.to_arrow()}), keys, compression="zstd")
        return {
            "index.safetensors": safetensors.numpy.save(arrays),
            "keys.parquet": keys.getvalue(),
        }

    @staticmethod
    def load(index: bytes, keys: bytes) -> "Index":
        arrays = safetensors.numpy.load(index)
        names = pl.Series("key", flat(pq.read_table(pa.BufferReader(keys))["key"]))
        shape = len(arrays["fold"]), len(names)
        rows = (Ragged(arrays[n], arrays[f"{n}_offsets"]) for n in ("terms", "phrases", "keywords"))
        return Index(names, arrays["fold"], *(ones(row.owner, row.values, shape) for row in rows))


def look_up(keys: pl.Series, wanted: pl.Series) -> np.ndarray:
    """Return the positions of `wanted` among the sorted `keys`, or -1."""
    if not len(wanted):
        return np.empty(0, np.int64)
    at = keys.search_sorted(wanted).clip(upper_bound=len(keys) - 1)
    return np.where((keys.gather(at) == wanted).to_numpy(), at.to_numpy().astype(np.int64), -1)
