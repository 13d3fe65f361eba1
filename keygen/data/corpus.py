"""A corpus that has been read, segmented and counted: what training and evaluation take."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from keygen.data import splits
from keygen.data.readers import CORPUS, DROPPED
from keygen.data.sources import CorpusSource, open_corpus
from newsbase import progress
from newsbase.errors import InputError
from newsbase.io.frames import Data
from newsbase.io.times import HOUR, NEVER
from newsbase.reading import DEFAULT_READING, Reading
from newsbase.runner import Blocks, LocalRunner, Runner

DATED_SHARE = 0.5
"""Dates count if at least this share of the titles has one. The others are then the oldest."""
ONE_KEYWORD = (
    "Every title has one keyword. If a cell holds several, say what is between them, as in "
    "--keyword-separator ' '."
)
TITLES_PER_PARTITION = 200_000


def times(rows: pa.Table) -> np.ndarray:
    """Return the times of publication in milliseconds, with 0 for none."""
    return rows["published"].cast(pa.int64()).fill_null(0).to_numpy()


def _counted(values: np.ndarray) -> Counter[int]:
    distinct, counts = np.unique(values, return_counts=True)
    return Counter(dict(zip(distinct.tolist(), counts.tolist(), strict=True)))


def _tally(block: pa.Table) -> tuple[Counter[int], Counter[int], int]:
    sizes = pc.list_value_length(block["keywords"]).to_numpy()
    content = pl.DataFrame(block.select(["title", "keywords", "abstract", "published"]))
    return (
        _counted(sizes),
        _counted(times(block) // HOUR),
        int(content.hash_rows().to_numpy().sum()),
    )


def _merged(rows: pa.Table) -> Iterator[pa.Table]:
    frame = pl.DataFrame(rows.select(CORPUS.names)).sort("position")
    lists = ["keywords", "keyword_words"]
    once = frame.explode(lists).unique(["title", "keywords"], keep="first", maintain_order=True)
    titles = once.group_by("title").agg(pl.exclude(lists).first(), *lists)
    yield titles.select(CORPUS.names).to_arrow().cast(CORPUS)


def _with_titles_merged(rows: Blocks, count: int, runner: Runner) -> Blocks:
    """Join the rows of each title, for a table that has a row per keyword."""
    partitions = max(runner.cores, count // TITLES_PER_PARTITION)
    merged = rows.map_parts(lambda block, n: block["hash"].to_numpy() % n, _merged, partitions)
    return merged.sort("position").cache()


@dataclass(frozen=True)
class Corpus:
    name: str
    rows: Blocks
    counts: Counter[str]
    """How many of the source's rows were read, generated, and dropped for each reason."""
    sizes: Counter[int]
    """How many titles have each number of keywords."""
    hours: Counter[int]
    """How many titles were published in each hour since 1970. Hour 0 has those without a date."""
    identity: int
    """A checksum of the rows, whatever their order."""

    @staticmethod
    def of(name: str, rows: Blocks, counts: Counter[str]) -> "Corpus":
        sizes, hours, identity = Counter[int](), Counter[int](), 0
        for own_sizes, own_hours, checksum in rows.gather(_tally):
            sizes.update(own_sizes)
            hours.update(own_hours)
            identity += checksum
        return Corpus(name, rows, counts, sizes, hours, identity % 2**64)

    @staticmethod
    def read(source: CorpusSource, runner: Runner) -> "Corpus":
        """Read the usable rows of its period. Keep `source` for as long as the result is used."""
        progress.say(f"Reading {source.name}")
        if source.is_prepared:
            return Corpus.of(source.name, source.read(runner), source.counts)._during(
                *source.period
            )
        both = source.read(runner).merge()  # a file of whole articles has few titles per piece
        tallies = both.map(lambda block: block.select(["value"]).drop_null())
        rows = both.map(lambda block: block.filter(block["value"].is_null()).drop_columns("value"))
        corpus = Corpus.of(source.name, rows, sum(tallies.unboxed(), Counter()))
        if not len(corpus):
            reasons = ", ".join(
                f"{n:,} {reason.replace('_', ' ')}" for reason, n in corpus.dropped().items() if n
            )
            raise InputError(f"{source.name} has no usable rows ({reasons or 'it is blank'}).")
        if set(corpus.sizes) == {1}:
            corpus = corpus.with_rows(_with_titles_merged(corpus.rows, len(corpus), runner))
        if set(corpus.sizes) == {1}:
            progress.say(ONE_KEYWORD)
        if source.unread:
            progress.say(
                f"{source.name} has no keywords, so only its titles are used. If one of "
                f"{', '.join(source.unread[:20])} holds them, name it with --column keywords=NAME."
            )
        return corpus._during(*source.period)

    def _during(self, since: int, until: int) -> "Corpus":
        if (since, until) == (0, NEVER):
            return self
        if self.hours[0] == len(self):
            raise InputError(
                f"{self.name} has no dates, which --since and --until need. "
                "Name their column with --column published=NAME."
            )
        kept = self.where(lambda rows: (times(rows) >= max(since, 1)) & (times(rows) < until))
        if not len(kept):
            raise InputError(f"{self.name} has no titles between --since and --until.")
        return kept

    def with_rows(self, rows: Blocks) -> "Corpus":
        return Corpus.of(self.name, rows, self.counts)

    def where(self, keep: Callable[[pa.Table], np.ndarray]) -> "Corpus":
        return self.with_rows(self.rows.filter(keep))

    @property
    def is_labelled(self) -> bool:
        return self.sizes[0] < len(self)

    def start_of_latest(self, titles: float, at_most: float) -> int | None:
        """Return the start of the last whole hours that hold at least this many titles.

        Return None if too few titles have dates, or if those hours hold over `at_most`.
        """
        total = 0
        for hour in sorted(self.hours, reverse=True):
            if (total := total + self.hours[hour]) >= titles:
                is_dated = self.hours[0] <= (1 - DATED_SHARE) * len(self)
                return hour * HOUR if is_dated and hour and total <= at_most else None
        return None

    def __len__(self) -> int:
        return self.sizes.total()

    @property
    def generated(self) -> bool:
        return self.counts["generated"] > 0

    def dropped(self) -> dict[str, int]:
        return {reason: self.counts[reason] for reason in DROPPED}

    def cut(self, purpose: str, share: float) -> tuple["Corpus", "Corpus"]:
        """Return about `share` of the titles, and the rest."""
        inside, outside = (
            self.with_rows(self.rows.map(partial(side, purpose=purpose, share=share)))
            for side in (splits.inside, splits.outside)
        )
        return inside, outside


def read_corpus(corpus: Data, reading: Reading = DEFAULT_READING, part: str = "train") -> pa.Table:
    """Read a corpus's usable rows into memory."""
    source = open_corpus(corpus, part, reading)
    return pa.concat_tables(Corpus.read(source, LocalRunner()).rows.tables())
