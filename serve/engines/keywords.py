"""The engine of the keywords application."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from keygen import formats, generator
from newsbase.io.formats import Format
from newsbase.io.location import Place
from serve.engines.base import refuse_nan
from serve.settings import ServeSettings
from serve.store.database import Database


class KeywordEngine:
    kind: ClassVar[str] = "keywords"
    form: ClassVar[Format] = formats.MODEL
    chores: ClassVar[Mapping[Callable[[Any], None], float]] = {}

    def __init__(self, model: Place, database: Database, settings: ServeSettings) -> None:
        self.generator = generator.KeywordGenerator.load(model)
        self.name, self.version = self.generator.name, self.generator.version
        refuse_nan(self.generator.model, model)
        self.generator.generate(["新闻 headline"])  # loads jieba and the index

    def health(self) -> dict[str, Any]:
        return {}

    def generate(
        self, requests: Sequence[tuple[list[str], int | None]]
    ) -> list[list[list[generator.Keyword]]]:
        """Rank all requests' titles in one batch, and then cut each list to its own k."""
        most = max(self.generator.depth, *(k or 0 for _, k in requests))
        ranked = iter(self.generator.generate([t for titles, _ in requests for t in titles], most))
        return [
            [next(ranked)[:k] if k else self.generator.choose(next(ranked)) for _ in titles]
            for titles, k in requests
        ]
