"""What turns articles into a feature."""

from collections.abc import Mapping
from typing import Any, Protocol, Self

import pyarrow as pa

from newsbase.ragged import Ragged
from newsbase.text.transforms import Apply
from newsbase.text.words import language_of, sample_of


class Extractor(Protocol):
    """Turns articles into one feature: a ragged row of numbers each."""

    @classmethod
    def create(cls, settings: Any, articles: pa.Table, apply: Apply) -> Self:
        """Return an extractor that has seen no training articles yet."""

    def adapted(self, articles: pa.Table, apply: Apply) -> Self:
        """Return an extractor that also covers these articles. Known words keep their numbers."""

    def extract(self, articles: pa.Table, apply: Apply) -> Ragged:
        """Return one row of numbers per article."""

    def files(self) -> dict[str, bytes]:
        """Return what a model folder must hold for `load`."""

    @classmethod
    def load(cls, settings: Any, files: Mapping[str, bytes]) -> Self: ...


class Stateless:
    """The part of an extractor that learns nothing from articles, and so has nothing to save."""

    @classmethod
    def create(cls, settings: object, articles: pa.Table, apply: Apply) -> Self:
        return cls()

    def adapted(self, articles: pa.Table, apply: Apply) -> Self:
        return self

    def files(self) -> dict[str, bytes]:
        return {}

    @classmethod
    def load(cls, settings: object, files: Mapping[str, bytes]) -> Self:
        return cls()


def main_language(articles: pa.Table) -> str:
    return language_of(sample_of(articles["title"]))
