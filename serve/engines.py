"""One model version, ready to answer. A deployment builds a new engine and swaps it in."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, ClassVar, Protocol

import pyarrow as pa

from keygen import formats as keyword_formats
from keygen import generator
from newsbase.errors import InputError
from newsbase.io.formats import Format
from newsbase.io.location import Place
from newsbase.text.content import content_words
from newsrec import Recommender
from newsrec import formats as rec_formats
from newsrec.data.records import to_milliseconds
from newsrec.data.schema import HOUR
from newsrec.ranker import Ranker
from newsrec.recommend.query import Asker, Query
from newsrec.recommend.recommender import Recommendation
from newsrec.recommend.shortlist import AT_LEAST
from newsrec.settings import PROTOCOL_SETTINGS
from newsrec.signals.events import Events
from serve.settings import ServeSettings
from serve.store import articles, feedback
from serve.store.database import Database
from serve.store.vectors import VectorCache

OLD_ARTICLES = 20_000
"""The most articles from before the window, and the most unknown ids, that are remembered."""
SWEEP_EVERY = 60_000


class Engine(Protocol):
    kind: ClassVar[str]
    form: ClassVar[Format]
    name: str
    version: str

    def __init__(self, model: Place, database: Database, settings: ServeSettings) -> None:
        """Load the model, and raise if it cannot serve."""

    def follow(self) -> None:
        """Catch up with the store."""

    def health(self) -> dict[str, Any]: ...


def _refuse_nan(model: Any, place: Place) -> None:
    if not all(bool(weights.isfinite().all()) for weights in model.state_dict().values()):
        raise InputError(f"{place} has weights that are not finite.")


class KeywordEngine:
    kind: ClassVar[str] = "keywords"
    form: ClassVar[Format] = keyword_formats.MODEL

    def __init__(self, model: Place, database: Database, settings: ServeSettings) -> None:
        self.generator = generator.KeywordGenerator.load(model)
        self.name, self.version = self.generator.name, self.generator.version
        _refuse_nan(self.generator.model, model)
        self.generator.generate(["新闻 headline"])  # loads jieba and the index

    def follow(self) -> None:
        pass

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


def load_recommender(model: Place, settings: ServeSettings) -> Recommender:
    overrides = settings.model_dump(include=set(PROTOCOL_SETTINGS), exclude_none=True)
    recommender = Recommender.load(model, **overrides)
    _refuse_nan(recommender.ranker.model, model)
    recommender.window_hours = settings.window_hours
    return recommender


def _warm_up(ranker: Ranker) -> None:
    """Run every compiled loop once, so that no request waits for the compiler or an import."""
    trial, ids = Recommender(ranker), [str(number) for number in range(AT_LEAST + 3)]
    trial.add({"id": each, "title": each} for each in ids)
    earlier = datetime.now(UTC) - timedelta(days=2)
    trial.observe([{"user": "-", "shown": ids[:3], "clicked": ids[:1], "time": earlier}])
    trial.recommend(user="-")
    content_words("loads the filler words")


class RecEngine:
    """A Recommender that mirrors the store's window."""

    kind: ClassVar[str] = "rec"
    form: ClassVar[Format] = rec_formats.MODEL

    def __init__(self, model: Place, database: Database, settings: ServeSettings) -> None:
        self.recommender = load_recommender(model, settings)
        self.name, self.version = self.recommender.ranker.name, self.recommender.ranker.version
        _warm_up(self.recommender.ranker)
        self.database = database
        self.window = round(settings.window_hours * HOUR)
        self.vectors = VectorCache(database, self.recommender)
        self._using = threading.Lock()  # held while the recommender is used
        # Held from reading rows to applying them, so that a stale row cannot replace a newer one.
        self._syncing = threading.Lock()
        self._absent: dict[str, None] = {}
        self._seq = database.clock()
        self._swept = to_milliseconds(None)
        for table in articles.added_since(database, self._horizon()):
            self._add(table)
        self._observe(self._feedback(0, self._seq))
        if not self.recommender.is_sound():
            raise InputError(f"{model} gives scores that are not finite.")

    def _horizon(self) -> int:
        return to_milliseconds(None) - self.window

    def _add(self, table: pa.Table) -> None:
        if len(table):
            encodings = self.vectors.get(table)
            with self._using:
                self.recommender.add_encoded(table, encodings)

    def _feedback(self, after: int, through: int) -> Iterator[Events]:
        """Yield the events of some writes, once the articles that they refer to are loaded."""
        for events, ids in feedback.between(self.database, after, through, self._horizon()):
            self._load(ids)
            yield events

    def _observe(self, changes: Iterable[Events]) -> None:
        for change in changes:
            with self._using:
                self.recommender.observe(change)

    def follow(self) -> None:
        with self._syncing:
            clock = self.database.clock()
            horizon = self._horizon()
            if clock > self._seq:
                for rows in articles.changed_between(self.database, self._seq, clock):
                    wanted = [
                        r
                        for r in rows
                        if not r.deleted and (r.added >= horizon or r.id in self.recommender)
                    ]
                    self._add(articles.as_table(wanted))
                    with self._using:
                        self.recommender.remove(row.id for row in rows if row.deleted)
                    for row in rows:
                        self._absent.pop(row.id, None)
                # Read whole before any is applied: after a failure, none may count twice.
                self._observe(list(self._feedback(self._seq, clock)))
                self._seq = clock
            if to_milliseconds(None) - self._swept > SWEEP_EVERY:
                self._swept = to_milliseconds(None)
                with self._using:
                    self.recommender.forget_old(keep=OLD_ARTICLES)

    def lacking(self, ids: Iterable[str]) -> list[str]:
        """Return the ids that are neither loaded nor known to be absent from the store."""
        return [each for each in self.recommender.unknown(ids) if each not in self._absent]

    def _load(self, ids: Iterable[str]) -> None:
        self._add(articles.get(self.database, wanted := self.lacking(ids)))
        if len(self._absent) > OLD_ARTICLES:
            self._absent = {}
        self._absent |= dict.fromkeys(self.lacking(wanted))

    def fetch(self, ids: Iterable[str]) -> None:
        with self._syncing:
            self._load(ids)

    def score(self, requests: Sequence[tuple[Asker, Sequence[str]]]) -> list[list[float | None]]:
        with self._using:
            return self.recommender.score_many(requests)

    def recommend(self, queries: Sequence[Query]) -> list[list[Recommendation]]:
        with self._using:
            return self.recommender.recommend_many(queries)

    def listed(self, table: pa.Table) -> list[dict[str, Any]]:
        """Return articles as the API shows them, with a missing topic predicted."""
        if not len(table):
            return []
        topics = self.recommender.topics_of(table, self.vectors.get(table))
        return table.select(["id", "title"]).append_column("topic", [topics]).to_pylist()

    def health(self) -> dict[str, Any]:
        return {"articles": self.recommender.count_in_window(), "encoded": self.vectors.encoded}


ENGINES: dict[str, type[Engine]] = {"rec": RecEngine, "keywords": KeywordEngine}
