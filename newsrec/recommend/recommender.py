"""A trained model over a changing catalogue, in terms of article ids."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import torch

from newsbase.errors import InputError
from newsbase.io.frames import Data, Frame, as_input, is_data
from newsbase.io.location import Place
from newsbase.ragged import Ragged, flat
from newsbase.reading import DEFAULT_READING, Reading
from newsbase.runner import LocalRunner
from newsbase.tensors import Packed, tensor
from newsbase.text.hashing import HashedWords
from newsbase.text.transforms import Apply, directly
from newsrec.data.readers.articles import read_articles
from newsrec.data.records import (
    Article,
    Impression,
    articles_table,
    events_in,
    events_of_records,
    to_milliseconds,
)
from newsrec.data.schema import HOUR, MISSING, article_keys, text_keys
from newsrec.models import scoring
from newsrec.models.base import Encodings
from newsrec.models.batches import recent_history
from newsrec.ranker import Ranker
from newsrec.recommend.catalogue import Catalogue
from newsrec.recommend.reasons import Reasons, explain
from newsrec.recommend.selection import Query, Selection
from newsrec.signals.counts import Events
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


class _Moment(NamedTuple):
    """The values for each row of the catalogue that all readers share at one time."""

    time: int
    signals: np.ndarray | None
    prior: torch.Tensor
    """The signals' part of a score; -inf for a row that is not to be recommended."""
    age: np.ndarray


class Recommender:
    """A trained model with a catalogue of articles. It is not safe to share between threads.

    Example:
        recommender = Recommender.load("model", articles="articles.csv")
        recommender.observe([{"shown": ["a1", "a2"], "clicked": ["a2"]}])
        for item in recommender.recommend(history=["a1"], k=5):
            print(item.title, item.score)
    """

    def __init__(self, ranker: Ranker) -> None:
        self.ranker = ranker
        self.catalogue = Catalogue()
        self.signal_state = SignalState(ranker.counts, ranker.settings.delay)
        self.window_hours = math.inf
        """Older articles can be scored and be in histories, but are not recommended."""
        self._story = ranker.model.story_encoding or "story"
        self._moment: _Moment | None = None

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
            **settings: `live` and `feedback_delay`, to override the model's own.
        """
        recommender = Recommender(Ranker.load(path, settings))
        if articles is not None:
            table = read_articles(articles, reading)
            recommender.add_encoded(table, recommender.encode(table, LocalRunner().apply))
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
            self.add_encoded(table, self.encode(table))

    def encode(self, articles: pa.Table, apply: Apply = directly) -> Encodings:
        """Return the encodings of a table in `schema.ARTICLES`, for `add_encoded`."""
        encodings = self.ranker.encode(articles, apply)
        if self._story not in encodings:
            hashed = Ragged.from_arrow(apply(HashedWords(), flat(articles["title"]))).values
            encodings[self._story] = tensor(hashed).view(len(articles), -1)
        return encodings

    def add_encoded(self, articles: pa.Table, encodings: Encodings) -> None:
        """Add articles that have distinct ids and are encoded already."""
        topics = self.topics_of(articles, encodings)
        self.catalogue.put(articles, topics, encodings, to_milliseconds(None))
        self.signal_state.inherit(article_keys(articles), text_keys(articles["id"].to_pylist()))
        self._moment = None

    def topics_of(self, articles: pa.Table, encodings: Encodings) -> list[str | None]:
        """Return each article's own topic, or else the predicted one."""
        given = articles["topic"].to_pylist()
        predicted = self.ranker.predict_topics(encodings) or given
        return [own or other for own, other in zip(given, predicted, strict=True)]

    def remove(self, ids: Iterable[str]) -> None:
        """Remove the articles with these ids. Unknown ids are ignored."""
        if self.catalogue.remove([ids] if isinstance(ids, str) else ids):
            self._moment = None

    def count_in_window(self) -> int:
        """Return how many articles are recent enough to be recommended."""
        return int(self._in_window(to_milliseconds(None)).sum())

    def forget_old(self, keep: int) -> None:
        """Remove the articles that have left the window, except for the newest `keep` of them."""
        catalogue, columns = self.catalogue, self.catalogue.columns
        old = np.flatnonzero(columns["present"] & ~self._in_window(to_milliseconds(None)))
        surplus = old[np.argsort(-columns["added"][old])][keep:]
        self.remove([catalogue.ids[row] for row in surplus])
        self.signal_state.keep(columns["key"][columns["present"]])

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
            impressions: Mappings or a table with `shown`, `clicked` and optionally `time`. Or a
                click log, as a table or a path, whose articles have been added.
            reading: How to read a click log.
        """
        if isinstance(impressions, Events):
            events = impressions
        elif is_data(impressions):
            events = events_in(impressions, list(self.catalogue.row_of), reading)
        else:
            events = events_of_records(impressions)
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
        self, history: Sequence[str], candidates: Sequence[str], at: datetime | None = None
    ) -> list[float | None]:
        """Return a score for each candidate, or None for an unknown id.

        Args:
            history: The ids that the reader has clicked, oldest first.
            candidates: The ids to score.
            at: The time for the live signals; by default now.
        """
        return self.score_many([(history, candidates)], at)[0]

    def score_many(
        self, requests: Sequence[tuple[Sequence[str], Sequence[str]]], at: datetime | None = None
    ) -> list[list[float | None]]:
        """Score several pairs of a history and its candidates, in one batch."""
        if any(isinstance(ids, str) for request in requests for ids in request):
            raise InputError("history and candidates take lists of ids, even of one.")
        history, candidates = (
            Ragged.from_lists([self.catalogue.rows(request[side]) for request in requests])
            for side in (0, 1)
        )
        scores = self._score(history, candidates, self._at(at))
        return [
            [None if s == -np.inf else s for s in scores[i].tolist()] for i in range(len(scores))
        ]

    def recommend(
        self, history: Sequence[str] = (), k: int = 10, at: datetime | None = None, **options: Any
    ) -> list[Recommendation]:
        """Return the best unread articles, best first, with each story once.

        Args:
            history: The ids that the reader has clicked, oldest first.
            k: The most articles to return.
            at: The time for the live signals and for ages; by default now.
            **options: `topics`, `exclude_topics`, `per_topic`, `max_age_hours`, `blocked` and
                `explain`, as `Query` describes them.
        """
        return self.recommend_many([Query(history, k, **options)], at)[0]

    @torch.inference_mode()
    def recommend_many(
        self, queries: Sequence[Query], at: datetime | None = None
    ) -> list[list[Recommendation]]:
        """Return a list for each query. One matrix product makes all their shortlists."""
        catalogue = self.catalogue
        if not (len(catalogue) and queries):
            return [[] for _ in queries]
        moment, stories = self._at(at), catalogue.encodings[self._story].numpy()
        history = Ragged.from_lists([catalogue.rows(query.history) for query in queries])
        lists = [
            Selection(query, catalogue, stories, rough, moment.age)
            for query, rough in zip(queries, self._rough(history, moment), strict=True)
        ]
        while len((offered := Ragged.from_arrays([each.shortlist() for each in lists])).values):
            scores = self._score(history, offered, moment)
            for number, each in enumerate(lists):
                each.offer(offered[number], scores[number])
        return [self._described(each, moment) for each in lists]

    def _in_window(self, now: int) -> np.ndarray:
        columns = self.catalogue.columns
        return columns["present"] & (now - columns["added"] <= self.window_hours * HOUR)

    def _at(self, at: datetime | None) -> _Moment:
        """Return the moment's shared values. Those of "now" are reused for up to a second."""
        now = to_milliseconds(at)
        if at or self._moment is None or not 0 <= now - self._moment.time <= 1000:
            columns, signals = self.catalogue.columns, None
            keys, published = columns["key"], columns["published"]
            prior = tensor(np.where(self._in_window(now), 0, -np.inf).astype(np.float32))
            if self.ranker.model.uses_signals:
                signals = self.signal_state.signals(keys, published, now)
                prior = prior + self.ranker.model.signal_scores(tensor(signals)).detach()
            age = now - self.signal_state.born(keys, published, columns["added"], now)
            self._moment = _Moment(now, signals, prior, age)
        return self._moment

    def _score(self, history: Ragged, candidates: Ragged, moment: _Moment) -> Ragged:
        signals = moment.signals
        if signals is not None and len(signals):
            signals = signals[candidates.values]
        return scoring.score(
            self.ranker.model, self.catalogue.encodings, history, candidates, signals
        )

    def _rough(self, history: Ragged, moment: _Moment) -> np.ndarray:
        """Return the scores by which to shortlist: [readers, rows of the catalogue]."""
        model, encodings = self.ranker.model, self.catalogue.encodings
        queries = model.queries(
            encodings, Packed.of(recent_history(history, model.settings.history))
        )
        if queries is not None:
            return torch.addmm(moment.prior, queries, encodings["vector"].T).numpy()
        listed = moment.prior.isfinite().numpy()
        rows = Ragged.from_arrays([np.where(listed, np.arange(len(listed)), -1)] * len(history))
        return self._score(history, rows, moment).values.reshape(len(history), -1)

    def _described(self, selection: Selection, moment: _Moment) -> list[Recommendation]:
        catalogue, items = self.catalogue, []
        for row, score in sorted(selection.picked, key=lambda pick: -pick[1]):
            reasons = None
            if selection.query.explain:
                signals = None if moment.signals is None else moment.signals[row : row + 1]
                reasons = explain(self.ranker, catalogue, selection.read, row, signals)
            about = catalogue.ids[row], catalogue.titles[row], catalogue.topic_of(row)
            items.append(Recommendation(*about, score, reasons))
        return items
