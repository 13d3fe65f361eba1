"""A title's tokens, each with the knowledge-graph entity that it helps to name."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import safetensors.numpy

from newsbase.ragged import Ragged, flat
from newsbase.text.transforms import Apply
from newsbase.text.vocabulary import UNKNOWN, Vocabulary
from newsrec.data.mind import mentions
from newsrec.features.tokens import Tokens, TokenSettings

WIDTH = 100
"""The size of MIND's entity vectors, and of those that are learned when the logs give none."""


def _given_vectors(articles: pa.Table) -> dict[str, list[float]]:
    entries = flat(articles["entity_vectors"]).flatten().to_pylist()
    return {entry["id"]: entry["vector"] for entry in entries}


@dataclass(frozen=True)
class LinkedTokens:
    """Each value is a pair: a token's number, and its entity's, or 0."""

    tokens: Tokens
    entities: Vocabulary
    vectors: np.ndarray
    """Each entity's given vector, or zeros if the logs gave none."""

    @classmethod
    def create(cls, settings: TokenSettings, articles: pa.Table, apply: Apply) -> "LinkedTokens":
        first = flat(articles["entity_vectors"]).flatten()[:1].to_pylist()
        vectors = np.zeros((1, len(first[0]["vector"]) if first else WIDTH), np.float32)
        return cls(Tokens.create(settings, articles, apply), Vocabulary([]), vectors)

    def adapted(self, articles: pa.Table, apply: Apply) -> "LinkedTokens":
        met = sorted({e for text in articles["entities"].to_pylist() for e in mentions(text)})
        entities, given = Vocabulary([*self.entities.words, *met]), _given_vectors(articles)
        fresh = [given.get(e, self.vectors[UNKNOWN]) for e in entities.words[len(self.entities) :]]
        vectors = np.vstack([self.vectors, *fresh], dtype=np.float32)
        return LinkedTokens(self.tokens.adapted(articles, apply), entities, vectors)

    def extract(self, articles: pa.Table, apply: Apply) -> Ragged:
        titles = self.tokens.extract(articles, apply)
        named = [
            (row, self.entities.numbers.get(entity, UNKNOWN), form)
            for row, text in enumerate(articles["entities"].to_pylist())
            for entity, forms in mentions(text).items()
            for form in forms
        ]
        forms = self.tokens.numbers(pa.array([form for *_, form in named], pa.string()), apply)
        links = titles.like(np.zeros_like(titles.values))
        for number, (row, entity, _) in enumerate(named):
            title, form = titles[row].tolist(), forms[number].tolist()
            for start in range(len(title)):
                if title[start : start + len(form)] == form:
                    links[row][start : start + len(form)] = entity
        return titles.like(np.stack([titles.values, links.values], 1))

    def files(self) -> dict[str, bytes]:
        vectors = safetensors.numpy.save({"vectors": self.vectors})
        ours = {"entities.json": self.entities.to_bytes(), "entities.safetensors": vectors}
        return self.tokens.files() | ours

    @classmethod
    def load(cls, settings: TokenSettings, files: Mapping[str, bytes]) -> "LinkedTokens":
        vectors = safetensors.numpy.load(files["entities.safetensors"])["vectors"]
        return cls(
            Tokens.load(settings, files), Vocabulary.from_bytes(files["entities.json"]), vectors
        )
