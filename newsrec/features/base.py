"""What turns articles into a feature, and the default pretrained models."""

from collections.abc import Mapping
from typing import Any, Protocol, Self

import pyarrow as pa

from newsbase.ragged import Ragged
from newsbase.text import Runner, language_of

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
CHINESE_TOKENS = "google-bert/bert-base-chinese"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class Extractor(Protocol):
    """Turns articles into one feature: a ragged row of numbers each."""

    @classmethod
    def create(cls, settings: Any, articles: pa.Table, run: Runner) -> Self: ...

    def adapted(self, articles: pa.Table, run: Runner) -> Self:
        """Ready to train on these articles. What it numbers already keeps its number."""

    def extract(self, articles: pa.Table, run: Runner) -> Ragged: ...

    def files(self) -> dict[str, bytes]: ...

    @classmethod
    def load(cls, settings: Any, files: Mapping[str, bytes]) -> Self: ...


def main_language(articles: pa.Table) -> str:
    return language_of(articles["title"][:: max(len(articles) // 2000, 1)].to_pylist())
