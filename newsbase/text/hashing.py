"""Sentence vectors that need no download."""

import zlib

import numpy as np
import pyarrow as pa

from newsbase.ragged import Ragged
from newsbase.text.words import words


class HashedWords:
    """A signed hash of each word, summed and scaled to unit length.

    The cosine of two such vectors estimates the share of words that the texts have in common.
    """

    width = 256
    heavy = False
    key = "hashed-words-1"
    origin = None

    def __call__(self, texts: list[str]) -> pa.Array:
        distinct = [{word for word in words(text) if word[0].isalnum()} for text in texts]
        hashes = Ragged.from_lists([[zlib.crc32(word.encode()) for word in s] for s in distinct])
        vectors = np.zeros((len(texts), self.width), np.float32)
        for shift in (0, 9, 18):  # three cells per word, so that one collision matters little
            cells = hashes.values >> shift
            np.add.at(vectors, (hashes.owner, cells % self.width), 1 - (cells >> 7 & 2))
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
        return Ragged(vectors, np.arange(len(texts) + 1)).to_arrow()
