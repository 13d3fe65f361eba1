"""A title for a sentence encoder: as its vector, or as its tokens."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from newsbase.errors import InputError
from newsbase.ragged import Ragged, flat
from newsbase.text.hashing import HashedWords
from newsbase.text.sentences import SentenceEncoder, encoder_files, encoder_of
from newsbase.text.transforms import Apply
from newsrec.features.base import main_language
from newsrec.settings import RecSettings


class SentenceSettings(RecSettings):
    encoder: str = "auto"
    """`auto`, `words` (hashed words: no download), a Hugging Face model, or its folder."""


@dataclass(frozen=True)
class Sentences:
    """One vector for the whole title, from an encoder that is never trained."""

    encoder: SentenceEncoder | HashedWords

    @classmethod
    def create(cls, settings: SentenceSettings, articles: pa.Table, apply: Apply) -> "Sentences":
        return cls(encoder_of(encoder_files(settings.encoder, main_language(articles))))

    def adapted(self, articles: pa.Table, apply: Apply) -> "Sentences":
        return self

    def extract(self, articles: pa.Table, apply: Apply) -> Ragged:
        numbers = Ragged.from_arrow(apply(self.encoder, flat(articles["title"]))).values
        return Ragged(numbers.reshape(-1, self.encoder.width), np.arange(len(articles) + 1))

    def files(self) -> dict[str, bytes]:
        return self.encoder.files if isinstance(self.encoder, SentenceEncoder) else {}

    @classmethod
    def load(cls, settings: SentenceSettings, files: Mapping[str, bytes]) -> "Sentences":
        return cls(encoder_of(files))


class EncoderInputs(Sentences):
    """A title as the tokens of a pretrained encoder, for a model that trains the encoder."""

    encoder: SentenceEncoder

    @classmethod
    def create(cls, settings: SentenceSettings, articles: pa.Table, apply: Apply) -> "Sentences":
        if settings.encoder == "words":
            raise InputError("This model fine-tunes a pretrained encoder, so it cannot be `words`.")
        return super().create(settings, articles, apply)

    def extract(self, articles: pa.Table, apply: Apply) -> Ragged:
        return self.encoder.tokenize(articles["title"].to_pylist())
