"""A trained model over a changing catalogue, in terms of article ids."""

import math
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import filterfalse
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
from newsrec.data.schema import HOUR, MISSING, NEVER, article_keys
from newsrec.kernels.compiled import one_blas_thread
from newsrec.kernels.recall import SINCE_CLICKED
from newsrec.models.base import Encodings, Question
from newsrec.ranker import Ranker
from newsrec.recommend.catalogue import Catalogue
from newsrec.recommend.lists import make_lists
from newsrec.recommend.observed import Readers
from newsrec.recommend.query import Asker, Query
from newsrec.recommend.reasons import Reasons, explain
from newsrec.recommend.selection import Pick
from newsrec.recommend.shortlist import Moment
from newsrec.scorer import Scorer
from newsrec.signals.changes import memory_of, signed_keys
from newsrec.signals.evidence import Requests
from newsrec.signals.readers import Reader
from newsrec.signals.state import SignalState, Tally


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


@dataclass(frozen=True)
class Draft:
    """A finished list whose reasons are still to be worked out."""

    items: list[Recommendation]
    reasons: Callable[[int], Reasons | None]
    """Returns the reasons for the item at a place. It may be called in any thread."""

    def explained(self) -> list[Recommendation]:
        return [replace(item, reasons=self.reasons(n)) for n, item in enumerate(self.items)]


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
        self.counts_on_demand = True
        """Whether a question first counts the due events. A server does that in the background."""
        self._readers = Readers()
        self.scorer = Scorer(ranker.model, self.catalogue.for_signals())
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
        row_of = self.catalogue.row_of
        return [
            each for each in filterfalse(row_of.__contains__, ids) if as_text(each) not in row_of
        ]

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

    def add_encoded(self, articles: pa.Table, encodings: Encodings, **stored: np.ndarray) -> None:
        """Add articles that have distinct ids, given what `ranker.encode` makes of them.

        A server gives each one's `key`, and the times at which it `opens` and `expires`.
        """
        columns: dict[str, Any] = stored or {
            "key": np.array(self._readers.keys_of(articles["id"].to_pylist())),
            "opens": np.zeros(len(articles)),
            "expires": np.full(len(articles), NEVER),
        }
        numbers = self.signal_state.tally.numbering.of(columns["key"])
        topics = self.ranker.topics_for_signals(articles, encodings)
        columns |= {"number": numbers, "signal_topic": topics}
        columns["topic_share"] = self.ranker.shares_of(topics)
        now = to_milliseconds(None)
        self.catalogue.put(articles, self.topics_of(articles, encodings), encodings, now, **columns)
        self.signal_state.inherit(article_keys(articles), numbers)
        self._catalogue_changed()

    def _catalogue_changed(self) -> None:
        self.scorer = Scorer(self.ranker.model, self.catalogue.for_signals())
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
        ages = to_milliseconds(None) - columns["added"]
        old = np.flatnonzero(columns["present"] & (ages > self.window_hours * HOUR))
        surplus = old[np.argsort(-columns["added"][old])][keep:]
        self.remove([catalogue.ids[row] for row in surplus])

    def resume(self, tally: Tally, traffic: float) -> None:
        """Go on from a server's snapshot, as `SignalState.resume` describes."""
        self.signal_state.resume(tally, traffic)
        columns = self.catalogue.columns
        columns["number"][columns["present"]] = tally.numbering.of(
            columns["key"][columns["present"]]
        )
        self._catalogue_changed()

    def is_sound(self) -> bool:
        """Return whether a trial list has finite scores."""
        return all(math.isfinite(item.score) for item in self.recommend(self.catalogue.ids[:1]))

    def observe(
        self,
        impressions: Iterable[Impression | Mapping[str, Any]] | Data,
        reading: Reading = DEFAULT_READING,
    ) -> None:
        """Feed the live signals. An impression counts once the feedback delay has passed.

        Args:
            impressions: Mappings or a table with the fields of `Impression`: `shown`, `clicked`,
                `time`, `user`, `dismissed`, `placement` and `context`. Or a click log, as a table
                or a path, whose articles have been added.
            reading: How to read a click log.
        """
        found = observations(impressions, self.catalogue.row_of, reading)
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
        if not requests:
            return []
        moment = self._at(at)
        asked = self._requests([asker for asker, _ in requests], moment, at)
        candidates = Ragged.from_lists([self.catalogue.rows(ids) for _, ids in requests])
        if len(self.catalogue):
            candidates.values[~self.catalogue.is_open(candidates.values, moment.time)] = MISSING
        with one_blas_thread():
            scores = moment.scorer.score(asked, candidates, moment.counts, Question.SHOWN)
        if MISSING in candidates.values:
            scores = scores.like(
                np.where(candidates.values == MISSING, np.array(None), scores.values)
            )
        return [scores[row].tolist() for row in range(len(scores))]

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
        if len(self.catalogue):
            for topic in self.catalogue.unknown_topics(
                t for q in queries for t in q.named_topics()
            ):
                warnings.warn(f"No article has the topic '{topic}'.", stacklevel=3)
        drafts = zip(self.draft_many(queries, at), queries, strict=True)
        return [draft.explained() if query.explain else draft.items for draft, query in drafts]

    def draft_many(self, queries: Sequence[Query], at: datetime | None = None) -> list[Draft]:
        """Return the lists of `recommend_many`, without the slow work on their reasons."""
        catalogue, moment = self.catalogue, self._at(at)
        if not (len(catalogue) and queries):
            return [Draft([], lambda place: None) for _ in queries]
        requests = self._requests(queries, moment, at)
        wishes = [query.wish(catalogue, moment, self._reader(query)) for query in queries]
        with one_blas_thread():
            lists = make_lists(moment, requests, wishes)

        def draft(number: int, picks: list[Pick]) -> Draft:
            def reasons(place: int) -> Reasons | None:
                request = requests.take(np.array([number]))
                return explain(self.ranker, catalogue, moment, request, picks[place].row)

            ids, titles, topics = catalogue.ids, catalogue.titles, catalogue.topics
            items = [Recommendation(ids[r], titles[r], topics[r], score) for r, score in picks]
            return Draft(items, reasons)

        return [draft(number, each.picks) for number, each in enumerate(lists)]

    def _in_window(self, now: int) -> np.ndarray:
        columns = self.catalogue.columns
        is_recent = now - columns["added"] <= self.window_hours * HOUR
        return columns["present"] & is_recent & self.catalogue.is_open(slice(None), now)

    def _at(self, at: datetime | None) -> Moment:
        """Return what all readers share at a time. That of "now" is reused for up to a second."""
        now, state = to_milliseconds(at), self.signal_state
        if at and now < self._latest_at:
            raise InputError(f"`at` cannot go back: {at} is before the time of an earlier call.")
        if not at:  # the machine's clock may have been set back
            now = max(now, state.time)
        moment = self._moment
        if (
            moment is None
            or moment.counts is not state.tally.counts
            or not 0 <= now - moment.time <= (0 if at else 1000)
        ):
            if self.counts_on_demand:
                state.check_time(now)
                state.advance(now, self.scorer)
            moment = Moment(self.scorer, state.tally.counts, now, self._in_window(now))
        self._moment = moment
        if at:
            self._latest_at = now
        return moment

    def _histories(
        self, askers: Sequence[Asker], readers: Sequence[Reader | None], now: int
    ) -> Ragged:
        """Return the rows of each asker's clicks, without the articles that say nothing yet."""
        catalogue = self.catalogue
        own = signed_keys([reader.history(now) if reader else b"" for reader in readers])
        own = own.like(catalogue.row_by_key[np.abs(own.values)].astype(np.int64))
        history = Ragged.from_arrays(
            [
                own[n] if asker.history is None else np.array(catalogue.rows(asker.history), int)
                for n, asker in enumerate(askers)
            ]
        )
        history = history.where(history.values != MISSING)
        return history.where(self._can_be_read(history.values, now))

    def _can_be_read(self, rows: np.ndarray, now: int) -> np.ndarray:
        columns = self.catalogue.columns
        return columns["is_titled"][rows] & (columns["opens"][rows] <= now)

    def _reader(self, asker: Asker) -> Reader | None:
        user = asker.user
        return (
            user if user is None or isinstance(user, Reader) else self._readers.get(as_text(user))
        )

    def _requests(self, askers: Sequence[Asker], moment: Moment, at: datetime | None) -> Requests:
        """Return the askers in terms of rows. Without `at`, all that a reader has done counts."""
        readers, settings = list(map(self._reader, askers)), self.ranker.settings
        now = moment.time if at else max(moment.time, to_milliseconds(None) + 1)
        remembered = readers if settings.live and len(self.catalogue) else [None] * len(readers)
        memory = memory_of(remembered, now, settings.delay, self.catalogue.row_by_key.__getitem__)
        memory.recollections[~self._can_be_read(memory.articles.values, now), SINCE_CLICKED] = (
            np.inf
        )
        contexts = [context_text(asker.placement, asker.context) for asker in askers]
        return Requests(
            np.full(len(askers), moment.time),
            self._histories(askers, readers, now),
            memory,
            context_codes(contexts),
        )
