"""A title's distinct words as hashes, so that words which training never met still match."""

import zlib

import numpy as np
import pyarrow as pa

from newsbase.ragged import Ragged, flat
from newsbase.text.transforms import Apply
from newsbase.text.words import TOKEN, fold, tidy
from newsrec.features.base import Stateless

VOCABULARY = 2**17
"""The number of hashes. The hash 0 fills up a short title."""
TERMS_PER_TITLE = 32


def _terms(title: str) -> list[int]:
    """Return the hashes of the words. Chinese gives pairs of characters, which keep names apart."""
    terms: list[str] = []
    for match in TOKEN.finditer(fold(tidy(title))):
        word = match[0]
        if match.lastgroup:
            terms += (word[at : at + 2] for at in range(max(len(word) - 1, 1)))
        elif word[0].isalnum():
            terms.append(word)
    hashes = dict.fromkeys(1 + zlib.crc32(term.encode()) % (VOCABULARY - 1) for term in terms)
    return list(hashes)[:TERMS_PER_TITLE]


class HashedTerms(Stateless):
    """Each article has one value: its TERMS_PER_TITLE hashes. It is its own text transform."""

    key = "hashed-terms-1"
    heavy = False

    def __call__(self, texts: list[str]) -> pa.Array:
        return pa.array(map(_terms, texts), pa.list_(pa.int32()))

    def extract(self, articles: pa.Table, apply: Apply) -> Ragged:
        terms = Ragged.from_arrow(apply(self, flat(articles["title"])))
        matrix = np.zeros((len(articles), TERMS_PER_TITLE), np.int32)
        matrix[terms.owner, terms.place] = terms.values
        return Ragged(matrix, np.arange(len(articles) + 1))
