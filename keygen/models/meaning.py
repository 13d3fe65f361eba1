"""Tags of a taxonomy by their meaning, with no examples.

    score = cosine(title, tag)  +  the share of the tag's words in the title  +  the tag's prior

Untagged titles improve on the nearest tag in three ways. Vectors are centred on the usual title.
Each tag moves towards the titles that are nearest to it, and is likelier if it has many such.
"""

import json
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import torch
from pydantic import Field
from scipy import sparse
from sklearn.feature_extraction import DictVectorizer
from sklearn.preprocessing import normalize
from torch import Tensor
from torch.nn import functional as F

from keygen.data.readers import full_texts
from keygen.data.taxonomy import Tag, Taxonomy
from keygen.models.base import Basis, KeywordModel, Proposal
from keygen.parts_of_speech import fillers
from keygen.segmenting import Segmenting
from keygen.settings import KeywordSettings
from newsbase import progress, tensors
from newsbase.ragged import Ragged
from newsbase.text.sentences import encoder_files, encoder_of
from newsbase.text.words import language_of, sample_of, words

ENCODER = "encoder/"
VECTORS, RARITY = "meanings.safetensors", "stems.json"
ADAPTED_TITLES = 20_000
"""The tags adapt to at most this many titles."""
SHARPNESS = 30.0
"""Scores are multiplied by this before a softmax shares each title among the tags."""
OWN_WEIGHT = 8.0
"""A tag's own vector weighs as much as this many titles."""
WORD_WEIGHT = 0.1
PRIOR_WEIGHT = 0.06
PROPOSALS = 50


def pretrained_files(encoder: str, corpus: pa.Table, taxonomy: Taxonomy | None) -> dict[str, bytes]:
    """Fetch the encoder. `auto` takes the English one only if the tags can be English too."""
    language = language_of(sample_of(corpus["title"]))
    if taxonomy and language_of(tag.name for tag in taxonomy.tags) not in ("en", "other"):
        language = "other"
    return {ENCODER + name: data for name, data in encoder_files(encoder, language).items()}


def pretrained_in(files: Mapping[str, bytes]) -> dict[str, bytes]:
    return {n.removeprefix(ENCODER): data for n, data in files.items() if n.startswith(ENCODER)}


def _texts(tag: Tag) -> list[str]:
    described = [f"{tag.name}: {tag.description}"] if tag.description else []
    return [tag.name, *tag.synonyms, *described]


def _centre(vectors: Tensor) -> Tensor:
    return vectors.sum(0) / (len(vectors) + 50)  # the mean of a few says little


class TagMeanings:
    """Scores titles against every tag of a taxonomy. Its encoder is never trained."""

    def __init__(self, files: Mapping[str, bytes], taxonomy: Taxonomy) -> None:
        self.taxonomy, self.segmenting = taxonomy, Segmenting.load(files)
        self.encoder = encoder_of(pretrained_in(files))
        self.learned = tensors.from_bytes(files[VECTORS]) if VECTORS in files else {}
        self.rarity: dict[str, float] = json.loads(files.get(RARITY, b"{}"))
        """The IDF of each stem of the tags' names."""

    def _vectors(self, texts: list[str]) -> Tensor:
        values = Ragged.from_arrow(self.encoder(texts)).values
        return tensors.tensor(values).view(len(texts), -1)

    def _stems(self, text: str) -> set[str]:
        own = self.segmenting.words(text, words(text))
        return {w[:6].rstrip("s") for w in own if w[0].isalnum() and w not in fillers()}

    @cached_property
    def _names(self) -> list[tuple[int, set[str]]]:
        """The stems of each name and synonym, without any note in brackets, by their tag."""
        return [
            (number, self._stems(name.partition(" (")[0]))
            for number, tag in enumerate(self.taxonomy.tags)
            for name in (tag.name, *tag.synonyms)
        ]

    @cached_property
    def _matcher(self) -> tuple[DictVectorizer, sparse.csr_matrix, np.ndarray]:
        """A vectorizer of stems, each stem's share of each name, and each name's tag."""
        vectorizer = DictVectorizer(dtype=np.float32).fit([{"": 1.0, **self.rarity}])
        names = vectorizer.transform([{s: self.rarity[s] for s in own} for _, own in self._names])
        return vectorizer, normalize(names, "l1").T.tocsr(), np.array([n for n, _ in self._names])

    def _word_shares(self, stems: Sequence[set[str]]) -> Tensor:
        """Return [titles, tags]: how much of a tag's best matching name each title holds."""
        vectorizer, names, owner = self._matcher
        found = (vectorizer.transform([dict.fromkeys(own, 1) for own in stems]) @ names).tocoo()
        shares = np.zeros((len(stems), len(self.taxonomy.tags)), np.float32)
        np.maximum.at(shares, (found.row, owner[found.col]), found.data)
        return torch.from_numpy(shares)

    def fit(self, corpus: pa.Table) -> dict[str, bytes]:
        """Adapt the tags to the titles, and return the files from which it can be loaded."""
        texts = full_texts(corpus[:: len(corpus) // ADAPTED_TITLES + 1])
        progress.say(f"Matching {len(self.taxonomy.tags):,} tags with {len(texts):,} titles.")
        stems = list(map(self._stems, texts))
        uses = Counter(stem for own in stems for stem in own)
        in_names = sorted({stem for _, own in self._names for stem in own})
        self.rarity = {stem: math.log((len(texts) + 2) / (uses[stem] + 1)) for stem in in_names}

        described = list(map(_texts, self.taxonomy.tags))
        parts = self._vectors([text for own in described for text in own])
        sums = [own.sum(0) for own in parts.split(list(map(len, described)))]
        tags, titles = F.normalize(torch.stack(sums)), self._vectors(texts)
        centre = _centre(titles)
        tags, titles = F.normalize(tags - _centre(tags)), F.normalize(titles - centre)
        moved, counts = OWN_WEIGHT * tags, torch.zeros(len(tags))
        for start in range(0, len(texts), 256):
            some = slice(start, start + 256)
            scores = titles[some] @ tags.T + WORD_WEIGHT * self._word_shares(stems[some])
            shares = (SHARPNESS * scores).softmax(1)
            moved += shares.T @ titles[some]
            counts += shares.sum(0)
        self.learned = {"tags": F.normalize(moved), "centre": centre, "prior": counts.log1p()}
        rarity = json.dumps(self.rarity, ensure_ascii=False).encode()
        return {VECTORS: tensors.to_bytes(self.learned), RARITY: rarity, **self.taxonomy.files()}

    def scores(self, titles: pa.Table) -> Tensor:
        """Return [titles, tags]."""
        texts, learned = full_texts(titles), self.learned
        cosines = F.normalize(self._vectors(texts) - learned["centre"]) @ learned["tags"].T
        shares = self._word_shares(list(map(self._stems, texts)))
        return cosines + WORD_WEIGHT * shares + PRIOR_WEIGHT * learned["prior"]


class MeaningSettings(KeywordSettings):
    encoder: str = "auto"
    """`auto`, `words` (hashed words: no download), a Hugging Face model, or its folder."""
    fit_titles: int = Field(ADAPTED_TITLES, ge=1)
    max_keywords: int = Field(3, ge=1, le=50)
    least_share: float = Field(0.6, ge=0, le=1)


class Meaning(KeywordModel):
    Settings = MeaningSettings
    needs_keywords = False
    takes_taxonomy = needs_taxonomy = True
    taxonomy: Taxonomy

    def __init__(self, settings: MeaningSettings, files: Mapping[str, bytes]) -> None:
        super().__init__(settings, files)
        taxonomy = Taxonomy.load(files)
        assert taxonomy is not None
        self.taxonomy, self.keys = taxonomy, list(taxonomy.names)
        self.meanings = TagMeanings(files, taxonomy)
        self.origin = self.meanings.encoder.origin

    @classmethod
    def start(
        cls, settings: MeaningSettings, corpus: pa.Table, basis: Basis
    ) -> tuple[Self, dict[str, bytes]]:
        assert basis.taxonomy is not None
        files = Segmenting.of(corpus["title"]).files()
        files |= pretrained_files(settings.encoder, corpus, basis.taxonomy)
        files |= TagMeanings(files, basis.taxonomy).fit(corpus)
        return cls(settings, files), files

    def propose(self, titles: pa.Table) -> list[list[Proposal]]:
        scores, numbers = self.meanings.scores(titles).topk(min(PROPOSALS, len(self.keys)))
        return [
            [Proposal([self.keys[number]], score) for number, score in zip(*own, strict=True)]
            for own in zip(numbers.tolist(), scores.tolist(), strict=True)
        ]
