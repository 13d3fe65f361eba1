"""A title as tokens with pretrained vectors."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import safetensors.numpy
from pydantic import Field

from newsbase.errors import InputError
from newsbase.io.location import Location
from newsbase.ragged import Ragged, flat, offsets_of
from newsbase.text import pretrained
from newsbase.text.hub import CHINESE_TOKENS, ENGLISH, MULTILINGUAL, TOKENIZER, WEIGHTS, Snapshot
from newsbase.text.pretrained import Subwords
from newsbase.text.transforms import Apply
from newsbase.text.vocabulary import Vocabulary, by_frequency
from newsbase.text.words import Segmenter
from newsrec.features.base import main_language
from newsrec.settings import RecSettings

SPARE_WORDS = 200_000
"""How many words of a vector file are kept besides those that the articles use."""


class TokenSettings(RecSettings):
    embeddings: str = "auto"
    """`auto`, `random`, a GloVe or word2vec text file, or a Hugging Face model or its folder."""
    embedding_size: int = Field(300, ge=1, le=4096)
    """The size of the word vectors, if `embeddings` is `random`."""
    title_length: int = Field(30, ge=1, le=512)
    """How many of a title's first tokens count."""


@dataclass(frozen=True)
class Tokens:
    """A title's token numbers, and the vector that each token starts from."""

    settings: TokenSettings
    tokenizer: Subwords | Vocabulary
    vectors: np.ndarray
    trained: np.ndarray
    """The tokens that training has met. Only they need gradients."""

    SPREAD = 0.1
    """Vectors from any source are scaled to this deviation, so that one learning rate suits."""

    @classmethod
    def create(cls, settings: TokenSettings, articles: pa.Table, apply: Apply) -> "Tokens":
        source, none = settings.embeddings, np.empty(0, np.int64)
        tokenizer: Subwords | Vocabulary
        if source == "random":
            return cls(settings, Vocabulary([]), np.zeros((1, settings.embedding_size), "f"), none)
        if Location.of(source).is_file():
            wanted = set(apply(Segmenter(), flat(articles["title"])).flatten().unique().to_pylist())
            found = pretrained.read_word_vectors(Location.of(source), wanted, SPARE_WORDS)
            found.pop("<unknown>", None)
            table = np.stack(list(found.values()))
            tokenizer, vectors = Vocabulary(found), np.concatenate([table.mean(0)[None], table])
        elif source.endswith((".txt", ".vec")):
            raise InputError(f"embeddings={source}: the file does not exist.")
        else:
            if source == "auto":
                source = {"en": ENGLISH, "zh": CHINESE_TOKENS}.get(
                    main_language(articles), MULTILINGUAL
                )
            snapshot = Snapshot.of(source, [TOKENIZER, WEIGHTS], "embeddings", "random")
            tokenizer = Subwords(snapshot.tokenizer())
            vectors = pretrained.token_table(snapshot.path(WEIGHTS))
        return cls(settings, tokenizer, vectors * np.float32(cls.SPREAD / vectors.std()), none)

    def adapted(self, articles: pa.Table, apply: Apply) -> "Tokens":
        grown = self
        if isinstance(self.tokenizer, Vocabulary):
            met = by_frequency(apply(Segmenter(), flat(articles["title"])).flatten())
            vocabulary = Vocabulary([*self.tokenizer.words, *met])
            shape = (len(vocabulary) - len(self.tokenizer), self.vectors.shape[1])
            rng = np.random.default_rng([self.settings.seed, len(self.vectors)])
            fresh = rng.standard_normal(shape, np.float32) * np.float32(self.SPREAD)
            grown = replace(self, tokenizer=vocabulary, vectors=np.vstack([self.vectors, fresh]))
        new = np.setdiff1d(grown.extract(articles, apply).values, self.trained)
        return replace(grown, trained=np.concatenate([self.trained, new]))

    def numbers(self, texts: pa.Array, apply: Apply) -> Ragged:
        if isinstance(self.tokenizer, Vocabulary):
            return self.tokenizer.encode(apply(Segmenter(), texts))
        return Ragged.from_arrow(apply(self.tokenizer, texts))

    def extract(self, articles: pa.Table, apply: Apply) -> Ragged:
        tokens = self.numbers(flat(articles["title"]), apply).head(self.settings.title_length)
        # An empty title is read as token 0, so that every title has something to attend to.
        values = np.insert(tokens.values, tokens.offsets[:-1][tokens.lengths == 0], 0)
        return Ragged(values, offsets_of(tokens.lengths.clip(1)))

    def files(self) -> dict[str, bytes]:
        table = safetensors.numpy.save({"vectors": self.vectors, "trained": self.trained})
        if isinstance(self.tokenizer, Vocabulary):
            return {"vectors.safetensors": table, "vocabulary.json": self.tokenizer.to_bytes()}
        return {"vectors.safetensors": table, TOKENIZER: self.tokenizer.definition}

    @classmethod
    def load(cls, settings: TokenSettings, files: Mapping[str, bytes]) -> "Tokens":
        table = safetensors.numpy.load(files["vectors.safetensors"])
        if TOKENIZER in files:
            return cls(settings, Subwords(files[TOKENIZER]), **table)
        return cls(settings, Vocabulary.from_bytes(files["vocabulary.json"]), **table)
