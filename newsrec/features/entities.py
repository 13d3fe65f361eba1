"""A title's tokens, each with the knowledge-graph entity that it helps to name."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import safetensors.numpy

from newsbase.ragged import Ragged, flat
from newsbase.text import Runner
from newsbase.vocabulary import UNKNOWN, Vocabulary
from newsrec.features.tokens import Tokens, TokenSettings
from newsrec.mind import mentions

WIDTH = 100
"""Of MIND's entity vectors, and so of those that are learned instead."""


def _given_vectors(articles: pa.Table) -> dict[str, list[float]]:
    entries = flat(articles["entity_vectors"]).flatten().to_pylist()
    return {entry["id"]: entry["vector"] for entry in entries}


@dataclass(frozen=True)
class LinkedTokens:
    """Each value is a pair: a token's number, and its entity's, or 0."""

    tokens: Tokens
    entities: Vocabulary
    vectors: np.ndarray
    """Zeros for an entity that the logs gave none for."""

    @classmethod
    def create(cls, settings: TokenSettings, articles: pa.Table, run: Runner) -> "LinkedTokens":
        first = flat(articles["entity_vectors"]).flatten()[:1].to_pylist()
        vectors = np.zeros((1, len(first[0]["vector"]) if first else WIDTH), np.float32)
        return cls(Tokens.create(settings, articles, run), Vocabulary([]), vectors)

    def adapted(self, articles: pa.Table, run: Runner) -> "LinkedTokens":
        met = sorted({e for text in articles["entities"].to_pylist() for e in mentions(text)})
        entities, given = Vocabulary([*self.entities.words, *met]), _given_vectors(articles)
        fresh = [given.get(e, self.vectors[UNKNOWN]) for e in entities.words[len(self.entities) :]]
        vectors = np.vstack([self.vectors, *fresh], dtype=np.float32)
        return LinkedTokens(self.tokens.adapted(articles, run), entities, vectors)

    def extract(self, articles: pa.Table, run: Runner) -> Ragged:
        titles = self.tokens.extract(articles, run)
        named = [
            (row, self.entities.numbers.get(entity, UNKNOWN), form)
            for row, text in enumerate(articles["entities"].to_pylist())
            for entity, forms in mentions(text).items()
            for form in forms
        ]
        forms = self.tokens.numbers(pa.array([form for *_, form in named], pa.string()), run)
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
