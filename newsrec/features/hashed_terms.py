"""An article's words and tags as hashes, so that those which training never met still match."""

import json
import zlib
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from newsbase.ragged import Ragged, flat
from newsbase.text.transforms import Apply
from newsbase.text.words import TOKEN, fold, tidy
from newsrec.features.base import Stateless

VOCABULARY = 2**17
"""The number of hashes. The hash 0 fills up a short title."""
TERMS_PER_TITLE = 32
TAG_VOCABULARY = 2**15
TAGS_PER_ARTICLE = 12


def _hashes(texts: Iterable[str], vocabulary: int) -> list[int]:
    return list(dict.fromkeys(1 + zlib.crc32(text.encode()) % (vocabulary - 1) for text in texts))


def _filled(hashes: Ragged, width: int) -> Ragged:
    """Return each article's first `width` hashes as one value, filled up with 0."""
    kept, matrix = hashes.head(width), np.zeros((len(hashes), width), np.int32)
    matrix[kept.owner, kept.place] = kept.values
    return Ragged(matrix, np.arange(len(hashes) + 1))


def _terms(title: str) -> list[int]:
    """Return the hashes of the words. Chinese gives pairs of characters, which keep names apart."""
    terms: list[str] = []
    for match in TOKEN.finditer(fold(tidy(title))):
        word = match[0]
        if match.lastgroup:
            terms += (word[at : at + 2] for at in range(max(len(word) - 1, 1)))
        elif word[0].isalnum():
            terms.append(word)
    return _hashes(terms, VOCABULARY)[:TERMS_PER_TITLE]


class HashedTerms(Stateless):
    """Each article has one value: its TERMS_PER_TITLE hashes. It is its own text transform."""

    key = "hashed-terms-1"
    heavy = False

    def __call__(self, texts: list[str]) -> pa.Array:
        return pa.array(map(_terms, texts), pa.list_(pa.int32()))

    def extract(self, articles: pa.Table, apply: Apply) -> Ragged:
        return _filled(Ragged.from_arrow(apply(self, flat(articles["title"]))), TERMS_PER_TITLE)


class HashedTags(Stateless):
    """Each article has one value: the hashes of its first TAGS_PER_ARTICLE tags."""

    def extract(self, articles: pa.Table, apply: Apply) -> Ragged:
        tags = (json.loads(cell) if cell else () for cell in articles["tags"].to_pylist())
        hashes = [_hashes(map(fold, map(tidy, own)), TAG_VOCABULARY) for own in tags]
        return _filled(Ragged.from_lists(hashes), TAGS_PER_ARTICLE)
