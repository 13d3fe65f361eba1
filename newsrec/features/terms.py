"""A title as a sparse TF-IDF vector."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import safetensors.numpy
from pydantic import Field

from newsbase.ragged import Ragged, flat, offsets_of
from newsbase.text.transforms import Apply
from newsbase.text.vocabulary import UNKNOWN, Vocabulary, by_frequency
from newsbase.text.words import Segmenter
from newsrec.settings import RecSettings


class TermSettings(RecSettings):
    epochs: int = Field(6, ge=1)
    embedding_size: int = Field(64, ge=1, le=4096)
    min_count: int = Field(2, ge=1)
    """Rarer words are left out."""
    abstracts: bool = False
    """Whether the abstract is read too."""


@dataclass(frozen=True)
class Terms:
    """Each value is a pair: a word's number, and its weight. An article's weights have length 1."""

    settings: TermSettings
    vocabulary: Vocabulary
    idf: np.ndarray

    @classmethod
    def create(cls, settings: TermSettings, articles: pa.Table, apply: Apply) -> "Terms":
        return cls(settings, Vocabulary([]), np.zeros(1, np.float32))

    def _words(self, articles: pa.Table, apply: Apply) -> pa.Array:
        texts = articles["title"]
        if self.settings.abstracts:
            texts = pc.binary_join_element_wise(texts, articles["abstract"].fill_null(""), " ")
        return apply(Segmenter(), flat(texts))

    @staticmethod
    def _counted(numbers: Ragged) -> tuple[Ragged, np.ndarray]:
        """Return each row's distinct known words, and how often each occurs in it."""
        numbers = numbers.where(numbers.values != UNKNOWN)
        pairs, counts = np.unique(numbers.owner << 32 | numbers.values, return_counts=True)
        lengths = np.bincount(pairs >> 32, minlength=len(numbers))
        return Ragged(pairs & 0xFFFFFFFF, offsets_of(lengths)), counts

    def adapted(self, articles: pa.Table, apply: Apply) -> "Terms":
        words = self._words(articles, apply)
        met = by_frequency(words.flatten(), self.settings.min_count)
        vocabulary = Vocabulary([*self.vocabulary.words, *met])
        holders = np.bincount(
            self._counted(vocabulary.encode(words))[0].values, minlength=len(vocabulary)
        )
        idf = (1 + np.log((1 + len(articles)) / (1 + holders))).astype(np.float32)
        return replace(self, vocabulary=vocabulary, idf=np.append(self.idf, idf[len(self.idf) :]))

    def extract(self, articles: pa.Table, apply: Apply) -> Ragged:
        terms, counts = self._counted(self.vocabulary.encode(self._words(articles, apply)))
        weights = counts * self.idf[terms.values]
        weights /= np.sqrt(terms.like(weights**2).sums())[terms.owner]
        return terms.like(np.stack([terms.values, weights], 1).astype(np.float32))

    def files(self) -> dict[str, bytes]:
        idf = safetensors.numpy.save({"idf": self.idf})
        return {"vocabulary.json": self.vocabulary.to_bytes(), "idf.safetensors": idf}

    @classmethod
    def load(cls, settings: TermSettings, files: Mapping[str, bytes]) -> "Terms":
        vocabulary = Vocabulary.from_bytes(files["vocabulary.json"])
        return cls(settings, vocabulary, safetensors.numpy.load(files["idf.safetensors"])["idf"])
