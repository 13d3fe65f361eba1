"""The engine of the keywords application."""

import threading
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import Any, ClassVar, NamedTuple

from keygen import formats, generator
from newsbase.errors import InputError
from newsbase.io.formats import Format
from newsbase.io.location import Place
from newsbase.io.times import HOUR
from newsrec.data.records import to_milliseconds
from serve.engines.base import refuse_nan
from serve.settings import ServeSettings
from serve.store import articles, changes
from serve.store.changes import Position
from serve.store.database import Database
from serve.store.models import Lineup

TAGGED_AT_ONCE = 32
ROUNDS_OF_TAGS = 16
"""After this many batches the chore pauses, so that a backlog takes only part of a core."""


class Asked(NamedTuple):
    titles: list[str]
    abstracts: list[str | None]
    k: int | None


class KeywordEngine:
    kind: ClassVar[str] = "keywords"
    form: ClassVar[Format] = formats.MODEL
    chores: ClassVar[Mapping[Callable[[Any], None], float]] = {
        lambda engine: engine.tag_articles(): 1
    }

    def __init__(
        self,
        model: Place,
        database: Database,
        settings: ServeSettings,
        challenger: Place | None = None,
    ) -> None:
        if challenger:
            raise InputError("Only a recommender can be tested on a share of the readers.")
        self.generator = generator.KeywordGenerator.load(model).on_best_device()
        self.name, self.version = self.generator.name, self.generator.version
        self.lineup = Lineup(self.version)
        refuse_nan(self.generator.model, model)
        self.generator.generate(["新闻 headline"])  # loads the dictionary and the index
        self.database, self.settings = database, settings
        self._generating = threading.Lock()
        self._tagged: Position | None = None
        """The change up to which articles have their tags."""

    def tag_articles(self) -> None:
        """Give tags to the window's articles that have none, a few at a time between requests."""
        if (newest := changes.newest(self.database, self._tagged)) == self._tagged:
            return
        horizon = to_milliseconds(None) - round(self.settings.window_hours * HOUR)
        after = self._tagged.seq if self._tagged else -1
        found = articles.untagged(self.database, after, horizon, TAGGED_AT_ONCE)
        for rows in islice(found, ROUNDS_OF_TAGS):
            asked = Asked([row.title for row in rows], [row.abstract for row in rows], None)
            (keywords,) = self.generate([asked])
            tags = [[keyword.text for keyword in own] for own in keywords]
            articles.put_predicted_tags(self.database, zip(rows, tags, strict=True))
        if next(found, None) is None:
            self._tagged = newest

    def health(self) -> dict[str, Any]:
        return {}

    def generate(self, requests: Sequence[Asked]) -> list[list[list[generator.Keyword]]]:
        """Rank all requests' titles in one batch, and then cut each list to its own k."""
        most = max(self.generator.depth, *(asked.k or 0 for asked in requests))
        titles = [title for asked in requests for title in asked.titles]
        abstracts = [abstract for asked in requests for abstract in asked.abstracts]
        with self._generating:
            ranked = iter(self.generator.generate(titles, most, abstracts))
        return [
            [next(ranked)[:k] if k else self.generator.choose(next(ranked)) for _ in own]
            for own, _, k in requests
        ]
