"""The engine of the recommendations application."""

from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from newsbase.errors import InputError
from newsbase.io.formats import Format
from newsbase.io.location import Place
from newsbase.text.content import content_words
from newsrec import Recommender, formats
from newsrec.data import schema
from newsrec.data.records import to_milliseconds
from newsrec.ranker import Ranker
from newsrec.recommend.items import Draft
from newsrec.recommend.query import Asker, Query
from newsrec.recommend.selection import COMPARED
from newsrec.recommend.shortlist import AT_LEAST
from newsrec.settings import PROTOCOL_SETTINGS
from newsrec.signals.readers import Reader
from serve.engines.base import refuse_nan
from serve.engines.counting import Counter
from serve.engines.feeds import Feed
from serve.engines.mirror import Mirror
from serve.settings import ServeSettings
from serve.store import upkeep
from serve.store.database import Database


def load_recommender(model: Place, settings: ServeSettings) -> Recommender:
    overrides = settings.model_dump(include=set(PROTOCOL_SETTINGS), exclude_none=True)
    recommender = Recommender.load(model, **overrides)
    refuse_nan(recommender.ranker.model, model)
    recommender.window_hours = settings.window_hours
    return recommender


def _warm_up(ranker: Ranker) -> None:
    """Run every compiled loop once, so that no request waits for the compiler or an import."""
    trial, ids = Recommender(ranker), [str(number) for number in range(AT_LEAST + 3)]
    trial.add({"id": each, "title": each} for each in ids)
    earlier = datetime.now(UTC) - timedelta(days=2)
    trial.observe([{"user": "-", "shown": ids[:3], "clicked": ids[:1], "time": earlier}])
    trial.recommend(user="-")
    trial.similar(ids[0])
    trial.trending()
    content_words("loads the filler words")


class RecEngine:
    """A Recommender that follows the store."""

    kind: ClassVar[str] = "rec"
    form: ClassVar[Format] = formats.MODEL
    chores: ClassVar[Mapping[Callable[[Any], None], float]] = {
        lambda engine: engine.mirror.follow(): 0.25,
        lambda engine: engine.mirror.follow_rules(): 0.25,
        lambda engine: engine.poll_feeds(): 0.25,
        lambda engine: engine.counter.follow(): 0.5,
        lambda engine: engine.counter.take_snapshot_if_due(): 5,
        lambda engine: upkeep.sweep(engine.database, engine.settings): 5,
        lambda engine: engine.mirror.forget_old(): 60,
    }

    def __init__(self, model: Place, database: Database, settings: ServeSettings) -> None:
        self.recommender = load_recommender(model, settings)
        self.recommender.counts_on_demand = False
        self.name, self.version = self.recommender.ranker.name, self.recommender.ranker.version
        self.database, self.settings = database, settings
        self.clicks_needed = max(self.recommender.ranker.settings.history, COMPARED)
        """How many of a reader's newest clicks a list looks at."""
        _warm_up(self.recommender.ranker)
        self.mirror = Mirror(self.recommender, database)
        self.counter = Counter(self.mirror)
        self.feeds = [Feed(source, database, settings) for source in settings.feeds]
        self.mirror.load_window()
        self.counter.start()
        self.mirror.follow()
        if not self.recommender.is_sound():
            raise InputError(f"{model} gives scores that are not finite.")

    def poll_feeds(self) -> None:
        for feed in self.feeds:
            feed.poll_if_due()

    def unknown(self, ids: Collection[str]) -> set[str]:
        """Return the ids that are not loaded, and those that an embargo makes look the same."""
        catalogue = self.recommender.catalogue
        return catalogue.under_embargo(ids, to_milliseconds(None)).union(
            self.recommender.unknown(ids)
        )

    def lacking(
        self, reader: Reader | None, ids: Sequence[str], keys: Sequence[int] = ()
    ) -> set[str | int]:
        """Return the articles that a request needs and that must be fetched first."""
        lacking: set[Any] = self.mirror.lacking_ids(ids)
        if keys:
            lacking |= self.mirror.lacking_keys(np.array(keys))
        if reader and reader.click_keys:
            clicked = np.abs(np.frombuffer(reader.history(), np.int32))
            lacking |= self.mirror.lacking_keys(clicked, self.clicks_needed)
        return lacking

    def score(self, requests: Sequence[tuple[Asker, Sequence[str]]]) -> list[list[float | None]]:
        with self.mirror.using:
            return self.recommender.score_many(requests)

    def recommend(self, queries: Sequence[Query]) -> list[Draft]:
        with self.mirror.using:
            return self.recommender.draft_many(queries)

    def listed(self, rows: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
        """Return articles as the API lists them, with a missing topic predicted."""
        if not rows:
            return []
        table = pa.Table.from_pylist(rows, schema.ARTICLES)
        topics = self.recommender.topics_of(table, self.mirror.vectors.get(table))
        return table.select(["id", "title"]).append_column("topic", [topics]).to_pylist()

    def health(self) -> dict[str, Any]:
        with self.mirror.using:
            count = self.recommender.count_in_window()
        return {"articles": count, "encoded": self.mirror.vectors.encoded}
