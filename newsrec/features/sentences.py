"""A title as one vector."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from newsbase.errors import InputError
from newsbase.ragged import Ragged, flat
from newsbase.text import pretrained
from newsbase.text.hashing import HashedWords
from newsbase.text.pretrained import CONFIG, POOLING, TOKENIZER, WEIGHTS, SentenceEncoder
from newsbase.text.transforms import Apply
from newsrec.features.base import ENGLISH, MULTILINGUAL, main_language
from newsrec.settings import RecSettings


class SentenceSettings(RecSettings):
    encoder: str = "auto"
    """`auto`, `words` (hashed words: no download), or a Hugging Face model or its folder."""


@dataclass(frozen=True)
class Sentences:
    """One vector for the whole title, from an encoder that is never trained."""

    encoder: SentenceEncoder | HashedWords

    @classmethod
    def create(cls, settings: SentenceSettings, articles: pa.Table, apply: Apply) -> "Sentences":
        source = settings.encoder
        if source == "words":
            return cls(HashedWords())
        if source == "auto":
            source = ENGLISH if main_language(articles) == "en" else MULTILINGUAL

        def read(name: str) -> bytes:
            return pretrained.fetch(source, name, "encoder", "words").read_bytes()

        files = {name: read(name) for name in (CONFIG, TOKENIZER, WEIGHTS)}
        with suppress(InputError):  # only sentence-transformers models state their pooling
            files[POOLING] = read(POOLING)
        return cls(SentenceEncoder(files))

    def adapted(self, articles: pa.Table, apply: Apply) -> "Sentences":
        return self

    def extract(self, articles: pa.Table, apply: Apply) -> Ragged:
        numbers = Ragged.from_arrow(apply(self.encoder, flat(articles["title"]))).values
        return Ragged(numbers.reshape(-1, self.encoder.width), np.arange(len(articles) + 1))

    def files(self) -> dict[str, bytes]:
        return self.encoder.files if isinstance(self.encoder, SentenceEncoder) else {}

    @classmethod
    def load(cls, settings: SentenceSettings, files: Mapping[str, bytes]) -> "Sentences":
        return cls(SentenceEncoder(files) if files else HashedWords())
