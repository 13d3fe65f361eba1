"""The engine of the recommendations application."""

from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, ClassVar, TypeVar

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
from serve.list_ids import Origin
from serve.settings import ServeSettings
from serve.store import upkeep
from serve.store.database import Database
from serve.store.models import Lineup

A = TypeVar("A")
Q = TypeVar("Q")


def load_ranker(model: Place, settings: ServeSettings) -> Ranker:
    overrides = settings.model_dump(include=set(PROTOCOL_SETTINGS), exclude_none=True)
    ranker = Ranker.load(model, overrides)
    refuse_nan(ranker.model, model)
    return ranker


def _by_arm(call: Callable[..., Sequence[A]], asked: Sequence[tuple[int, Q]]) -> list[A]:
    """Answer each arm's questions in one call, and keep their order."""
    arms = {arm for arm, _ in asked}
    answers = {arm: iter(call([q for own, q in asked if own == arm], arm=arm)) for arm in arms}
    return [next(answers[arm]) for arm, _ in asked]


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

    def __init__(
        self,
        model: Place,
        database: Database,
        settings: ServeSettings,
        challenger: Place | None = None,
    ) -> None:
        rankers = [load_ranker(each, settings) for each in (model, challenger) if each]
        self.recommender = Recommender(*rankers)
        self.recommender.window_hours = settings.window_hours
        self.recommender.counts_on_demand = False
        self.name, self.version = self.recommender.ranker.name, self.recommender.ranker.version
        self.lineup = Lineup(self.version)
        self.database, self.settings = database, settings
        self.clicks_needed = max(COMPARED, *(ranker.settings.history for ranker in rankers))
        """How many of a reader's newest clicks a list looks at."""
        for ranker in rankers:
            _warm_up(ranker)
        self.mirror = Mirror(self.recommender, database)
        self.counter = Counter(self.mirror)
        self.feeds = [Feed(source, database, settings) for source in settings.feeds]
        self.mirror.load_window()
        self.counter.start()
        self.mirror.follow()
        if not self.recommender.is_sound():
            raise InputError(f"{challenger or model} gives scores that are not finite.")

    def poll_feeds(self) -> None:
        for feed in self.feeds:
            feed.poll_if_due()

    def unknown(self, ids: Collection[str]) -> set[str]:
        """Return the ids that are not loaded, and those that an embargo makes look the same."""
        catalogue = self.recommender.catalogue
        return catalogue.under_embargo(ids, to_milliseconds(None)).union(
            self.recommender.unknown(ids)
        )

    def lacking(self, reader: Reader | None, ids: Sequence[str]) -> set[str | int]:
        """Return the articles that a request needs and that must be fetched first."""
        lacking: set[Any] = self.mirror.lacking_ids(ids)
        if reader and reader.click_keys:
            clicked = np.abs(np.frombuffer(reader.history(), np.int32))
            lacking |= self.mirror.lacking_keys(clicked, self.clicks_needed)
        return lacking

    def origin(self, user: str | None, placement: str | None) -> tuple[int, Origin]:
        """Return a reader's arm, and what the id of their list is to say."""
        if (experiment := self.lineup.experiment) is None:
            return 0, Origin(self.version, placement)
        arm = experiment.arm_of(user)
        return arm, Origin(self.recommender.rankers[arm].version, placement, experiment.trial(arm))

    def score(
        self, requests: Sequence[tuple[int, tuple[Asker, Sequence[str]]]]
    ) -> list[list[float | None]]:
        with self.mirror.using:
            return _by_arm(self.recommender.score_many, requests)

    def recommend(self, queries: Sequence[tuple[int, Query]]) -> list[Draft]:
        with self.mirror.using:
            return _by_arm(self.recommender.draft_many, queries)

    def listed(self, rows: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
        """Return articles as the API lists them, with a missing topic predicted."""
        if not rows:
            return []
        table = pa.Table.from_pylist(rows, schema.ARTICLES)
        topics = self.recommender.topics_of(table, self.mirror.encoded(table)[0])
        return table.select(["id", "title"]).append_column("topic", [topics]).to_pylist()

    def health(self) -> dict[str, Any]:
        with self.mirror.using:
            count = self.recommender.count_in_window()
        challenger = self.lineup.experiment and self.lineup.experiment.challenger
        return {"articles": count, "encoded": self.mirror.vectors.encoded, "challenger": challenger}
