"""A corpus that has been read, segmented and counted: what training and evaluation take."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from keygen.data import splits
from keygen.data.readers import DROPPED
from keygen.data.sources import CorpusSource, open_corpus
from newsbase import progress
from newsbase.errors import InputError
from newsbase.io.frames import Data
from newsbase.reading import DEFAULT_READING, Reading
from newsbase.runner import Blocks, LocalRunner, Runner


def _tally(block: pa.Table) -> tuple[Counter[int], int]:
    sizes = np.bincount(pc.list_value_length(block["keywords"]).to_numpy())
    checksum = pl.DataFrame(block.select(["title", "keywords"])).hash_rows().to_numpy().sum()
    return +Counter(dict(enumerate(sizes.tolist()))), int(checksum)


@dataclass(frozen=True)
class Corpus:
    name: str
    rows: Blocks
    counts: Counter[str]
    """How many of the source's rows were read, generated, and dropped for each reason."""
    sizes: Counter[int]
    """How many titles have each number of keywords."""
    identity: int
    """A checksum of the titles and keywords, whatever their order."""

    @staticmethod
    def of(name: str, rows: Blocks, counts: Counter[str]) -> "Corpus":
        tallies = list(rows.gather(_tally))
        sizes = sum((sizes for sizes, _ in tallies), Counter())
        return Corpus(name, rows, counts, sizes, sum(checksum for _, checksum in tallies) % 2**64)

    @staticmethod
    def read(source: CorpusSource, runner: Runner) -> "Corpus":
        """Read the usable rows. Keep `source` for as long as the result is used."""
        progress.say(f"Reading {source.name}")
        if source.is_prepared:
            return Corpus.of(source.name, source.read(runner), source.counts)
        both = source.read(runner).merge()  # a file of whole articles has few titles per piece
        tallies = both.map(lambda block: block.select(["value"]).drop_null())
        rows = both.map(lambda block: block.filter(block["value"].is_null()).drop_columns("value"))
        corpus = Corpus.of(source.name, rows, sum(tallies.unboxed(), Counter()))
        if not len(corpus):
            reasons = ", ".join(
                f"{n:,} {reason.replace('_', ' ')}" for reason, n in corpus.dropped().items() if n
            )
            raise InputError(f"{source.name} has no usable rows ({reasons or 'it is blank'}).")
        return corpus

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
            self.rows.map(partial(side, purpose=purpose, share=share))
            for side in (splits.inside, splits.outside)
        )
        return Corpus.of(self.name, inside, self.counts), Corpus.of(self.name, outside, self.counts)


def read_corpus(corpus: Data, reading: Reading = DEFAULT_READING, part: str = "train") -> pa.Table:
    """Read a corpus's usable rows into memory."""
    source = open_corpus(corpus, part, reading)
    return pa.concat_tables(Corpus.read(source, LocalRunner()).rows.tables())
