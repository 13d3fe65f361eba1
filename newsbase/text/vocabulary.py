"""Words and their numbers."""

import json
from collections.abc import Iterable

import numpy as np
import polars as pl
import pyarrow as pa

from newsbase.ragged import Ragged, flat, offsets_of

UNKNOWN = 0


def by_frequency(words: pa.Array, min_count: int = 1) -> list[str]:
    """Return the distinct words, commonest first and then alphabetically."""
    counts = pl.Series("word", words).value_counts().filter(pl.col("count") >= min_count)
    return counts.sort("count", "word", descending=[True, False])["word"].to_list()


class Vocabulary:
    """Number 0 stands for every unknown word. No number is padding."""

    def __init__(self, words: Iterable[str]) -> None:
        # Angle brackets are words of their own, so no text can produce this one.
        self.words = list(dict.fromkeys(["<unknown>", *words]))
        self.numbers = {word: number for number, word in enumerate(self.words)}

    def __len__(self) -> int:
        return len(self.words)

    def encode(self, rows: pa.Array | pa.ChunkedArray) -> Ragged:
        """Turn lists of words into rows of numbers, looking each distinct word up only once."""
        rows = flat(rows)
        coded = rows.flatten().dictionary_encode()
        numbers = [self.numbers.get(word, UNKNOWN) for word in coded.dictionary.to_pylist()]
        values = np.array(numbers, np.int32)[coded.indices.to_numpy()]
        return Ragged(values, offsets_of(rows.value_lengths().to_numpy()))

    def to_bytes(self) -> bytes:
        return json.dumps(self.words, ensure_ascii=False).encode()

    @staticmethod
    def from_bytes(data: bytes) -> "Vocabulary":
        return Vocabulary(json.loads(data))
