"""The parts of an article besides its title: the abstract's tokens, the topic and the subtopic."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from pydantic import Field

from newsbase.ragged import Ragged, flat, with_column
from newsbase.text.transforms import Apply
from newsbase.text.words import fold, tidy
from newsrec.data.schema import text_keys
from newsrec.features.base import Stateless
from newsrec.features.tokens import Tokens, TokenSettings

CATEGORIES = 4096
"""Topics and subtopics are hashed into this many numbers. 0 stands for none."""


class FieldSettings(TokenSettings):
    abstract_length: int = Field(50, ge=0, le=512)
    """How many of an abstract's first tokens count."""


@dataclass(frozen=True)
class FieldTokens:
    """Each value is a pair: a token's number, and 0 in the title or 1 in the abstract after it."""

    tokens: Tokens
    length: int

    @classmethod
    def create(cls, settings: FieldSettings, articles: pa.Table, apply: Apply) -> "FieldTokens":
        return cls(Tokens.create(settings, articles, apply), settings.abstract_length)

    def adapted(self, articles: pa.Table, apply: Apply) -> "FieldTokens":
        tokens = self.tokens.adapted(articles, apply)
        if self.length:  # the abstracts are met as if they were titles
            settings = tokens.settings.model_copy(update={"title_length": self.length})
            abstracts = with_column(articles, "title", articles["abstract"].fill_null(""))
            grown = replace(tokens, settings=settings).adapted(abstracts, apply)
            tokens = replace(grown, settings=tokens.settings)
        return replace(self, tokens=tokens)

    def extract(self, articles: pa.Table, apply: Apply) -> Ragged:
        titles = self.tokens.extract(articles, apply)
        abstracts = self.tokens.numbers(flat(articles["abstract"]).fill_null(""), apply)
        abstracts = abstracts.head(self.length)
        owners = np.concatenate([titles.owner, abstracts.owner])
        is_abstract = np.arange(len(owners)) >= len(titles.owner)
        pairs = np.column_stack([np.concatenate([titles.values, abstracts.values]), is_abstract])
        return Ragged(pairs[np.argsort(owners, kind="stable")], titles.offsets + abstracts.offsets)

    def files(self) -> dict[str, bytes]:
        return self.tokens.files()

    @classmethod
    def load(cls, settings: FieldSettings, files: Mapping[str, bytes]) -> "FieldTokens":
        return cls(Tokens.load(settings, files), settings.abstract_length)


class Categories(Stateless):
    """One pair for each article: the hashes of its topic and its subtopic."""

    def extract(self, articles: pa.Table, apply: Apply) -> Ragged:
        columns = []
        for name in "topic", "subtopic":
            coded = flat(articles[name]).dictionary_encode()
            keys = text_keys(f"{name} {fold(tidy(each))}" for each in coded.dictionary.to_pylist())
            columns.append(np.append(1 + keys % (CATEGORIES - 1), 0)[coded.indices.fill_null(-1)])
        return Ragged(np.column_stack(columns), np.arange(len(articles) + 1))
