"""Saving a corpus as Parquet, optionally sampled and split."""

from typing import Any

from keygen import formats
from keygen.data.corpus import Corpus
from newsbase.errors import InputError
from newsbase.io import prepared
from newsbase.io.folder import saving
from newsbase.io.location import Location


def prepare(corpus: Corpus, out: Location, sample: int | None, test_share: float) -> dict[str, Any]:
    """Write the corpus as prepared data, and return its summary."""
    usable = len(corpus)
    if sample is not None and sample < usable:
        corpus = corpus.cut("sample", sample / usable)[0]
    test, train = corpus.cut("test", test_share)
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
    with saving(
        out, formats.PREPARED_CORPUS, {"counts": corpus.counts, "summary": summary}, {}
    ) as folder:
        prepared.write_blocks(train.rows, folder / "train")
        prepared.write_blocks(test.rows, folder / "test")
    return summary
