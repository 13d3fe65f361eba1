"""A trained model over a changing catalogue, in terms of article ids."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa

from newsbase.errors import InputError
from newsbase.io.frames import Data, Frame, as_input, is_data
from newsbase.io.location import Place
from newsbase.io.tables.rows import as_text
from newsbase.ragged import Ragged
from newsbase.reading import DEFAULT_READING, Reading
from newsbase.runner import LocalRunner
from newsrec.data.context import context_codes, context_text
from newsrec.data.readers.articles import read_articles
from newsrec.data.records import Article, Impression, articles_table, observations, to_milliseconds
from newsrec.data.schema import HOUR, MISSING, article_keys, text_keys
from newsrec.kernels.compiled import one_blas_thread
from newsrec.models.base import Encodings, Question
from newsrec.ranker import Ranker
from newsrec.recommend.catalogue import Catalogue
from newsrec.recommend.lists import make_lists
from newsrec.recommend.observed import Readers
from newsrec.recommend.query import Asker, Query
from newsrec.recommend.reasons import Reasons, explain
from newsrec.recommend.shortlist import Moment
from newsrec.scorer import Scorer
from newsrec.signals.events import Events
from newsrec.signals.evidence import Requests
from newsrec.signals.readers import Reader, memory_of
from newsrec.signals.state import SignalState


@dataclass(frozen=True)
class Recommendation:
    """One article of a recommended list."""

    id: str
    """The article's id."""
    title: str
    """Its headline."""
    topic: str | None
    """Its topic as it was given, or else as the model predicts it."""
    score: float
    """Higher is better. Scores compare only within one model."""
    reasons: Reasons | None = None
    """Why it got that score, if that was asked for and the model can tell."""


class Recommender:
    """A trained model with a catalogue of articles. It is not safe to share between threads.

    Example:
        recommender = Recommender.load("model", articles="articles.csv")
        recommender.observe([{"user": "u1", "shown": ["a1", "a2"], "clicked": ["a2"]}])
        for item in recommender.recommend(user="u1", k=5):
            print(item.title, item.score)
    """

    def __init__(self, ranker: Ranker) -> None:
        self.ranker = ranker
        self.catalogue = Catalogue()
        self.signal_state = SignalState(ranker.counts, ranker.settings.delay)
        self.window_hours = math.inf
        """Older articles can be scored and be in histories, but are not recommended."""
        self._readers = Readers()
        self._scorer = Scorer(ranker.model, self.catalogue.for_signals())
        self._moment: Moment | None = None
        self._latest_at = 0
        """The latest time that a caller has named."""

    @staticmethod
    def load(
        path: Place, articles: Data = None, reading: Reading = DEFAULT_READING, **settings: Any
    ) -> "Recommender":
        """Load a model folder.

        Args:
            path: The model folder.
            articles: The first catalogue: a table, its path, or a folder of logs that holds one.
                Its tokens and sentence vectors are cached on disk.
            reading: How to read `articles`.
            **settings: `live`, `feedback_delay`, `variety`, `fatigue` and `explore`, to override
                the model's own.
        """
        recommender = Recommender(Ranker.load(path, settings))
        if articles is not None:
            table = read_articles(articles, reading)
            recommender.add_encoded(table, recommender.ranker.encode(table, LocalRunner().apply))
        return recommender

    def __contains__(self, article: str) -> bool:
        return not self.unknown([article])

    def unknown(self, ids: Iterable[str]) -> list[str]:
        """Return the ids that are not in the catalogue."""
        ids = list(ids)
        rows = self.catalogue.rows(ids)
        return [each for each, row in zip(ids, rows, strict=True) if row == MISSING]

    def add(
        self,
        articles: Iterable[Article | Mapping[str, Any]] | Data,
        reading: Reading = DEFAULT_READING,
    ) -> None:
        """Add articles, or replace those with the same ids. A missing topic is predicted.

        Args:
            articles: A table or its path, or mappings with `id`, `title` and optionally `topic`
                and `published`.
            reading: How to read a table.
        """
        if not is_data(articles):
            table = articles_table(articles)
        elif isinstance(source := as_input(articles, "articles"), Frame) and not source.rows:
            return
        else:
            table = read_articles(source, reading)
        if len(table["id"].unique()) < len(table):
            raise InputError("Two of the articles have the same id.")
        if len(table):
            self.add_encoded(table, self.ranker.encode(table))

    def add_encoded(self, articles: pa.Table, encodings: Encodings) -> None:
        """Add articles that have distinct ids, given what `ranker.encode` makes of them."""
        numbers = self.signal_state.numbers(text_keys(articles["id"].to_pylist()))
        topics = self.ranker.topics_for_signals(articles, encodings)
        self.catalogue.put(
            *(articles, self.topics_of(articles, encodings), encodings, to_milliseconds(None)),
            number=numbers,
            signal_topic=topics,
            topic_share=self.ranker.shares_of(topics),
        )
        self.signal_state.inherit(article_keys(articles), numbers)
        self._catalogue_changed()

    def _catalogue_changed(self) -> None:
        self._scorer = Scorer(self.ranker.model, self.catalogue.for_signals())
        self._moment = None

    def topics_of(self, articles: pa.Table, encodings: Encodings) -> list[str | None]:
        """Return each article's own topic, or else the predicted one."""
        given = articles["topic"].to_pylist()
        predicted = self.ranker.predict_topics(encodings) or given
        return [own or other for own, other in zip(given, predicted, strict=True)]

    def remove(self, ids: Iterable[str]) -> None:
        """Remove the articles with these ids. Unknown ids are ignored."""
        if self.catalogue.remove([ids] if isinstance(ids, str) else ids):
            self._catalogue_changed()

    def count_in_window(self) -> int:
        """Return how many articles are recent enough to be recommended."""
        return int(self._in_window(to_milliseconds(None)).sum())

    def forget_old(self, keep: int) -> None:
        """Remove the articles that have left the window, except for the newest `keep` of them."""
        catalogue, columns = self.catalogue, self.catalogue.columns
        old = np.flatnonzero(columns["present"] & ~self._in_window(to_milliseconds(None)))
        surplus = old[np.argsort(-columns["added"][old])][keep:]
        self.remove([catalogue.ids[row] for row in surplus])
        self.signal_state.forget_faded(self._at(None).time, columns["number"])
        self._moment = None

    def is_sound(self) -> bool:
        """Return whether a trial list has finite scores."""
        return all(math.isfinite(item.score) for item in self.recommend(self.catalogue.ids[:1]))

    def observe(
        self,
        impressions: Iterable[Impression | Mapping[str, Any]] | Data | Events,
        reading: Reading = DEFAULT_READING,
    ) -> None:
        """Feed the live signals. An impression counts once the feedback delay has passed.

        Args:
            impressions: Mappings or a table with the fields of `Impression`: `shown`, `clicked`,
                `time`, `user`, `dismissed`, `placement` and `context`. Or a click log, as a table
                or a path, whose articles have been added.
            reading: How to read a click log.
        """
        if isinstance(impressions, Events):
            events = impressions
        else:
            found, dismissals = observations(impressions, self.catalogue.row_of, reading)
            for each in dismissals:
                self._readers.dismiss(str(each.user), each.dismissed)
            events = self._readers.record(found, self.signal_state.time)
            self._moment = None
        if self.ranker.settings.live:
            self.signal_state.observe(events)

    def topics(self, titles: Sequence[str]) -> list[str]:
        """Return the predicted topic of each headline."""
        if not len(titles):
            return []
        table = articles_table({"id": "-", "title": title} for title in titles)
        if (predicted := self.ranker.predict_topics(self.ranker.encode(table))) is None:
            raise InputError(f"This {self.ranker.name} model was not trained to predict topics.")
        return predicted

    def score(
        self,
        history: Sequence[str] | None = None,
        candidates: Sequence[str] = (),
        at: datetime | None = None,
        **reader: Any,
    ) -> list[float | None]:
        """Return how likely each candidate is to be clicked if shown, or None for an unknown id.

        Args:
            history: The ids that the reader has clicked, oldest first. By default, those of `user`.
            candidates: The ids to score.
            at: The time for the live signals; by default now. It must never go back.
            **reader: `user`, `placement` and `context`, as `Asker` describes them.
        """
        return self.score_many([(Asker(history=history, **reader), candidates)], at)[0]

    def score_many(
        self, requests: Sequence[tuple[Asker, Sequence[str]]], at: datetime | None = None
    ) -> list[list[float | None]]:
        """Score several readers' candidates, in one batch."""
        if any(isinstance(ids, str) for _, ids in requests):
            raise InputError("candidates takes a list, even of one.")
        moment = self._at(at)
        asked = self._requests([asker for asker, _ in requests], moment, at)
        candidates = Ragged.from_lists([self.catalogue.rows(ids) for _, ids in requests])
        with one_blas_thread():
            scores = moment.scorer.score(asked, candidates, moment.counts, Question.SHOWN)
        return [
            [None if s == -np.inf else s for s in scores[i].tolist()] for i in range(len(scores))
        ]

    def recommend(
        self,
        history: Sequence[str] | None = None,
        k: int = 10,
        at: datetime | None = None,
        **options: Any,
    ) -> list[Recommendation]:
        """Return a varied list of the best unread articles, best first, with each story once.

        Args:
            history: The ids that the reader has clicked, oldest first. By default, those of `user`.
            k: The most articles to return.
            at: The time for the live signals and for ages; by default now. It must never go back.
            **options: `user`, `placement`, `context`, `topics`, `exclude_topics`, `per_topic`,
                `max_age_hours`, `blocked` and `explain`, as `Query` describes them.
        """
        return self.recommend_many([Query(history=history, k=k, **options)], at)[0]

    def recommend_many(
        self, queries: Sequence[Query], at: datetime | None = None
    ) -> list[list[Recommendation]]:
        """Return a list for each query. Their shortlists are scored in one batch."""
        catalogue, moment = self.catalogue, self._at(at)
        if not (len(catalogue) and queries):
            return [[] for _ in queries]
        requests = self._requests(queries, moment, at)
        dismissed = ((self._reader(query) or Reader()).dismissed for query in queries)
        wishes = [q.wish(catalogue, moment.age, d) for q, d in zip(queries, dismissed, strict=True)]
        with one_blas_thread():
            lists = make_lists(moment, requests, wishes)

        def described(number: int, row: int, score: float) -> Recommendation:
            reasons = None
            if queries[number].explain:
                request = requests.take(np.array([number]))
                reasons = explain(self.ranker, catalogue, moment, request, row)
            about = catalogue.ids[row], catalogue.titles[row], catalogue.topic_of(row)
            return Recommendation(*about, score, reasons)

        return [[described(n, *pick) for pick in each.picks] for n, each in enumerate(lists)]

    def _in_window(self, now: int) -> np.ndarray:
        columns = self.catalogue.columns
        return columns["present"] & (now - columns["added"] <= self.window_hours * HOUR)

    def _at(self, at: datetime | None) -> Moment:
        """Return what all readers share at a time. That of "now" is reused for up to a second."""
        now = to_milliseconds(at)
        if at and now < self._latest_at:
            raise InputError(f"`at` cannot go back: {at} is before the time of an earlier call.")
        if not at:  # the machine's clock may have been set back
            now = max(now, self.signal_state.time)
        if self._moment is None or not 0 <= now - self._moment.time <= (0 if at else 1000):
            self.signal_state.advance(now, self._scorer)
            self._moment = Moment(self._scorer, self.signal_state.counts, now, self._in_window(now))
        if at:
            self._latest_at = now
        return self._moment

    def _reader(self, asker: Asker) -> Reader | None:
        user = asker.user
        return (
            user if user is None or isinstance(user, Reader) else self._readers.get(as_text(user))
        )

    def _requests(self, askers: Sequence[Asker], moment: Moment, at: datetime | None) -> Requests:
        """Return the askers in terms of rows. Without `at`, all that a reader has done counts."""
        readers, settings = list(map(self._reader, askers)), self.ranker.settings
        now = moment.time if at else max(moment.time, to_milliseconds(None) + 1)
        histories = [
            asker.history if asker.history is not None or not reader else reader.history(now)
            for asker, reader in zip(askers, readers, strict=True)
        ]
        history = Ragged.from_lists(
            [self.catalogue.rows(() if each is None else each) for each in histories]
        )
        remembered = readers if settings.live else [None] * len(readers)
        contexts = [context_text(asker.placement, asker.context) for asker in askers]
        return Requests(
            np.full(len(askers), moment.time),
            history.where(history.values != MISSING),
            memory_of(remembered, now, settings.delay, self.catalogue.rows),
            context_codes(pa.array(contexts, pa.string())),
        )
