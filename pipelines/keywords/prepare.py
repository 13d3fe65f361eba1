"""A raw or prepared corpus, into a dataset of segmented rows."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from ray.data import Dataset

from keygen import splits
from keygen.corpus import CORPUS, DROPPED, LABELLED, open_corpus_tables, read_corpus
from newsbase.errors import InputError
from newsbase.folder import Folder, Format, check_target, read_manifest, saving
from newsbase.location import Location, Place
from newsbase.reading import USUAL, Reading
from newsbase.tables import Rows, Table
from pipelines import blocks, parts, progress

FORMAT = Format("prepared corpus", 1)


@dataclass(frozen=True)
class Corpus:
    name: str
    rows: Dataset
    counts: Counter[str]
    """Of the source's rows: read, generated, and dropped for each reason."""
    sizes: Counter[int]
    """How many titles have each number of keywords."""
    identity: int

    def __len__(self) -> int:
        return self.sizes.total()

    @property
    def generated(self) -> bool:
        return self.counts["generated"] > 0

    def dropped(self) -> dict[str, int]:
        return {reason: self.counts[reason] for reason in DROPPED}


def _tally(block: pa.Table) -> tuple[Counter[int], int]:
    sizes = np.bincount(pc.list_value_length(block["keywords"]).to_numpy())
    checksum = pl.DataFrame(block.select(["title", "keywords"])).hash_rows().to_numpy().sum()
    return +Counter(dict(enumerate(sizes.tolist()))), int(checksum)


def _corpus(name: str, rows: Dataset, counts: Counter[str]) -> Corpus:
    tallies = list(blocks.gather(rows, _tally))
    sizes = sum((sizes for sizes, _ in tallies), Counter())
    return Corpus(name, rows, counts, sizes, sum(checksum for _, checksum in tallies) % 2**64)


def _read_with_counts(rows: Rows, table: Table, reading: Reading) -> pa.Table:
    """The usable rows, and one more that carries the counts, so that a file is read only once."""
    kept, counts = read_corpus(rows, table, reading)
    return pa.concat_tables([kept, blocks.boxed(counts)], promote_options="default")


def open_corpus(place: Place, part: str = "train", reading: Reading = USUAL) -> Corpus:
    """Of prepared data that was split, `part` is taken."""
    location = Location.of(place)
    progress.say(f"Reading {location}")
    if read_manifest(location):
        folder = Folder(location, FORMAT)
        name = part if folder.manifest["summary"]["test"] else "train"
        return _corpus(
            str(location), parts.read(folder, name, CORPUS), Counter(folder.manifest["counts"])
        )
    tables = open_corpus_tables(location, part, LABELLED, reading)
    both = blocks.materialize(
        blocks.from_tables(tables, partial(_read_with_counts, reading=reading))
    )
    tallies = blocks.each(both, lambda block: block.select(["value"]).drop_null())
    counts: Counter[str] = sum(blocks.unboxed(tallies), Counter())
    rows = blocks.each(both, lambda b: b.filter(b["value"].is_null()).drop_columns("value"))
    if both.num_blocks() > 4 * blocks.cpus():  # a file of whole articles has few titles per piece
        rows = blocks.merged(rows, both.count())
    corpus = _corpus(str(location), rows, counts)
    if not len(corpus):
        reasons = ", ".join(
            f"{n:,} {r.replace('_', ' ')}" for r, n in corpus.dropped().items() if n
        )
        raise InputError(f"{location} has no usable rows ({reasons or 'it is blank'}).")
    return corpus


def cut(corpus: Corpus, purpose: str, share: float) -> tuple[Corpus, Corpus]:
    """About `share` of the titles, and the rest."""
    inside, outside = (
        _corpus(
            corpus.name,
            blocks.each(corpus.rows, partial(side, purpose=purpose, share=share)),
            corpus.counts,
        )
        for side in (splits.inside, splits.outside)
    )
    return inside, outside


def prepare(
    source: Place,
    out: Place,
    sample: int | None = None,
    test_share: float = 0.0,
    reading: Reading = USUAL,
) -> dict[str, Any]:
    check_target(out, FORMAT)
    corpus = open_corpus(source, reading=reading)
    usable = len(corpus)
    if sample is not None and sample < usable:
        corpus = cut(corpus, "sample", sample / usable)[0]
    test, train = cut(corpus, "test", test_share)
    if not len(train) or (test_share and not len(test)):
        raise InputError(f"{corpus.name}: {len(corpus):,} rows are too few to split.")
    summary = {
        "rows": corpus.counts["rows"],
        "dropped": corpus.dropped(),
        "usable": usable,
        "train": len(train),
        "test": len(test),
        "keywords_per_title": {str(size): count for size, count in sorted(corpus.sizes.items())},
        "generated": corpus.generated,
    }
    with saving(out, FORMAT, {"counts": corpus.counts, "summary": summary}, {}) as folder:
        parts.write(train.rows, folder / "train")
        parts.write(test.rows, folder / "test")
    return summary
