"""What the hybrid model remembers of its training titles, as three sparse matrices."""

import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors.numpy
from scipy import sparse

from keygen.data.corpus import times
from keygen.data.splits import draw
from keygen.spelling import key_of, keyword_frame
from newsbase.io.times import HOUR
from newsbase.ragged import Ragged, flat
from newsbase.text.words import words

MAX_PHRASE_WORDS = 5
MAX_PHRASE_BYTES = 40
LONGER = 2
"""Phrases may be this many times as long in a language whose segmenter cuts new names to pieces."""
MATRICES = "terms", "phrases", "keywords"
DAY = 24 * HOUR
HAN_PAIR = re.compile("(?=([一-鿿]{2}))")
JOINERS = frozenset("·•・-.'&+:/")
"""Marks that a name may hold, as in 迈克尔·乔丹."""


class Phrases(NamedTuple):
    """The runs of words in some titles that could be keywords."""

    title: np.ndarray
    first: np.ndarray
    last: np.ndarray
    keys: pl.Series

    @staticmethod
    def of(titles: Sequence[Sequence[str]], is_segmented: bool) -> "Phrases":
        places, keys = [], []
        scale = LONGER if is_segmented else 1
        for row, title in enumerate(titles):
            plain = [word[0].isalnum() for word in title]
            seen = set()
            for first in (i for i, is_plain in enumerate(plain) if is_plain):
                key = ""
                for last in range(first, min(first + scale * MAX_PHRASE_WORDS, len(title))):
                    key += title[last]
                    too_long = last > first and len(key.encode()) > scale * MAX_PHRASE_BYTES
                    if too_long or not (plain[last] or title[last] in JOINERS):
                        break
                    if plain[last] and key not in seen:
                        seen.add(key)
                        places.append((row, first, last))
                        keys.append(key)
        rows, first_words, last_words = np.array(places, np.int32).reshape(-1, 3).T
        return Phrases(rows, first_words, last_words, pl.Series("key", keys, pl.String))


def terms_of(titles: pa.Table) -> pl.DataFrame:
    """Return `row` and `key` of the terms by which titles are compared.

    They are words, and pairs of Han characters, which still match where jieba cuts a name
    differently. An abstract's terms count with its title's.
    """
    pairs = zip(titles["words"].to_pylist(), titles["abstract"].to_pylist(), strict=True)
    texts = [own + words(abstract) if abstract else own for own, abstract in pairs]
    terms = [
        [word for word in text if word[0].isalnum()] + HAN_PAIR.findall(key_of(text))
        for text in texts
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
    time: np.ndarray
    """When each title was published, in milliseconds, or 0."""
    terms: sparse.csr_array
    phrases: sparse.csr_array
    keywords: sparse.csr_array

    @staticmethod
    def of(corpus: pa.Table, is_segmented: bool, known: pl.Series) -> "Index":
        """Index the titles. The `known` keys get a column even if no title has them."""
        parts: list[list[pl.DataFrame]] = [[], []]
        for start in range(0, len(corpus), 10_000):
            titles = corpus.slice(start, 10_000)
            found = Phrases.of(titles["words"].to_pylist(), is_segmented)
            frames = terms_of(titles), pl.DataFrame({"row": found.title, "key": found.keys})
            for part, frame in zip(parts, frames, strict=True):
                part.append(frame.unique().with_columns(pl.col("row").cast(pl.Int64) + start))
        terms, phrases, keywords = *map(pl.concat, parts), keyword_frame(corpus)
        recurring = [
            frame["key"].filter(frame["key"].is_duplicated()) for frame in (terms, phrases)
        ]
        keys = pl.concat([*recurring, keywords["key"], known]).unique().sort()
        shape = len(corpus), len(keys)
        matrices = (
            ones(frame["row"].to_numpy(), look_up(keys, frame["key"]), shape)
            for frame in (terms, phrases, keywords)
        )
        return Index(keys, draw(corpus, "fold"), times(corpus), *matrices)

    @property
    def matrices(self) -> tuple[sparse.csr_array, ...]:
        return self.terms, self.phrases, self.keywords

    def only(self, titles: np.ndarray) -> "Index":
        matrices = (matrix[titles] for matrix in self.matrices)
        return Index(self.keys, self.fold[titles], self.time[titles], *matrices)

    def updated(self, corpus: pa.Table, is_segmented: bool, known: pl.Series, most: int) -> "Index":
        """Index the corpus, beside the latest other titles of this index, up to `most` in all."""
        others = np.flatnonzero(~np.isin(self.fold, draw(corpus, "fold")))
        latest_first = others[np.argsort(-self.time[others], kind="stable")]
        old = self.only(latest_first[: max(most - len(corpus), 0)])
        used = np.unique(np.concatenate([matrix.indices for matrix in old.matrices]))
        new = Index.of(corpus, is_segmented, pl.concat([known, old.keys.gather(used)]))
        columns, shape = look_up(new.keys, old.keys), (len(old.fold), len(new.keys))
        moved = (ones(m.row, columns[m.col], shape) for m in map(sparse.coo_array, old.matrices))
        matrices = (sparse.vstack(pair, "csr") for pair in zip(new.matrices, moved, strict=True))
        return Index(
            new.keys, np.append(new.fold, old.fold), np.append(new.time, old.time), *matrices
        )

    @cached_property
    def now(self) -> float:
        """The time of the latest titles. A few with a mistyped year do not move it."""
        return float(np.quantile(self.time, 0.998, method="lower"))

    def recency(self, times: np.ndarray, half_life_days: float) -> np.ndarray:
        """Return weights that are 1 for the latest titles, and halve with each half-life."""
        return 0.5 ** ((self.now - times).clip(0) / (half_life_days * DAY))

    def files(self) -> dict[str, bytes]:
        arrays = {"fold": self.fold, "time": self.time}
        for name, matrix in zip(MATRICES, self.matrices, strict=True):
            arrays |= {name: matrix.indices, f"{name}_offsets": matrix.indptr}
        keys = io.BytesIO()
        pq.write_table(pa.table({"key": self.keys.to_arrow()}), keys, compression="zstd")
        return {
            "index.safetensors": safetensors.numpy.save(arrays),
            "keys.parquet": keys.getvalue(),
        }

    @staticmethod
    def load(files: Mapping[str, bytes]) -> "Index":
        arrays = safetensors.numpy.load(files["index.safetensors"])
        keys = pl.Series("key", flat(pq.read_table(pa.BufferReader(files["keys.parquet"]))["key"]))
        shape = len(arrays["fold"]), len(keys)
        rows = (Ragged(arrays[name], arrays[f"{name}_offsets"]) for name in MATRICES)
        matrices = (ones(row.owner, row.values, shape) for row in rows)
        return Index(keys, arrays["fold"], arrays["time"], *matrices)


def look_up(keys: pl.Series, wanted: pl.Series) -> np.ndarray:
    """Return the positions of `wanted` among the sorted `keys`, or -1."""
    if not len(wanted):
        return np.empty(0, np.int64)
    at = keys.search_sorted(wanted).clip(upper_bound=len(keys) - 1)
    return np.where((keys.gather(at) == wanted).to_numpy(), at.to_numpy().astype(np.int64), -1)
