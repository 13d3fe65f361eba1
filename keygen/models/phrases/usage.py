"""What untagged titles tell of their words."""

import json
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from newsbase.text.words import HAN

USUAL_FOCUS = 0.02
PRIOR_PAIRS = 6
COHESION = 0.45
"""Two Chinese words are one name if about this share of the uses of each is with the other."""


def _focus(titles: Sequence[Sequence[str]]) -> dict[str, float]:
    vectorizer = TfidfVectorizer(analyzer=set, binary=True, dtype=np.float32)
    vectors = vectorizer.fit_transform(titles)
    holders = (vectors > 0).T.astype(np.float32).tocsr()
    counts, sums = holders.sum(1).A1, holders @ vectors
    by_itself = sums.diagonal() ** 2 - vectors.power(2).sum(0).A1
    total = sums.power(2).sum(1).A1 - counts - by_itself
    means = (total + USUAL_FOCUS * PRIOR_PAIRS) / (counts * (counts - 1) + PRIOR_PAIRS)
    words = vectorizer.get_feature_names_out()[counts > 1]
    return dict(zip(words, means[counts > 1].astype(float).round(4).tolist(), strict=True))


@dataclass(frozen=True)
class Usage:
    titles: int
    uses: dict[str, int]
    """How many titles have each recurring word, or pair of Chinese words."""
    focus: dict[str, float]
    """The mean cosine between the titles of each recurring word, over their other words.

    The titles that name a subject are alike, and those that share a filler are not.
    """

    @staticmethod
    def of(titles: Sequence[Sequence[str]]) -> "Usage":
        uses = Counter[str]()
        for words in titles:
            uses.update({*words, *(a + b for a, b in pairwise(words) if HAN.search(a + b))})
        recurring = {key: uses[key] for key in sorted(uses) if uses[key] > 1}
        return Usage(len(titles), recurring, _focus(titles))

    def to_bytes(self) -> bytes:
        return json.dumps(vars(self), ensure_ascii=False).encode()

    def go_together(self, first: str, second: str) -> bool:
        together = self.uses.get(first + second, 0)
        apart = math.sqrt(self.uses.get(first, 1) * self.uses.get(second, 1))
        return together > max(COHESION * apart, 2)

    def is_filler(self, word: str) -> bool:
        """Return whether a word is common in titles of every subject."""
        is_common = self.uses.get(word, 0) > max(self.titles / 100, 10)
        return is_common and self.focus[word] < USUAL_FOCUS
