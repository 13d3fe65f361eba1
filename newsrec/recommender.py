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
from newsbase.hashing import HashedWords
from newsbase.location import Place
from newsbase.ragged import Ragged, flat
from newsbase.reading import USUAL, Reading
from newsbase.tensors import Packed, tensor
from newsbase.text import Runner, in_process
from newsrec import scoring
from newsrec.articles import Article, Impression, articles_table, events_of, parsed, to_milliseconds
from newsrec.batches import recent_history
from newsrec.catalogue import Catalogue
from newsrec.live import HOUR, Events
from newsrec.models.base import Encodings
from newsrec.popularity import Popularity
from newsrec.ranker import Ranker
from newsrec.readers.articles import read_articles
from newsrec.reasons import Reasons, explain
from newsrec.schema import article_keys, text_keys
from newsrec.selection import Query, Selection


@dataclass(frozen=True)
class Recommendation:
    id: str
    title: str
    topic: str | None
    score: float
    reasons: Reasons | None = None


class _Moment(NamedTuple):
    """What is the same for every reader at one time, for every row of the catalogue."""

    time: int
    signals: np.ndarray | None
    prior: torch.Tensor
    """The signals' part of a score; -inf for a row that is not to be recommended."""
    age: np.ndarray


class Recommender:
    """Not safe for use from several threads at once."""

    def __init__(self, ranker: Ranker) -> None:
        self.ranker, self.catalogue = ranker, Catalogue()
        self.popularity = Popularity(ranker.counts, ranker.settings.delay)
        self.window_hours = math.inf
        """Older articles can be scored and be in histories, but are not recommended."""
        self._story = ranker.model.story_encoding or "story"
        self._moment: _Moment | None = None

    @staticmethod
    def load(
        path: Place, articles: Place | None = None, reading: Reading = USUAL, **settings: Any
    ) -> "Recommender":
        """`articles` is a table, or logs with one. Settings: `live`, `feedback_delay`."""
        recommender = Recommender(Ranker.load(path, settings))
        if articles is not None:
            recommender.add(read_articles(articles, reading))
        return recommender

    def encode(self, articles: pa.Table, run: Runner = in_process) -> Encodings:
        encodings = self.ranker.encode(articles, run)
        if self._story not in encodings:
            hashed = Ragged.from_arrow(run(HashedWords(), flat(articles["title"]))).values
            encodings[self._story] = tensor(hashed).view(len(articles), -1)
        return encodings

    def add(
        self,
        articles: Iterable[Article | Mapping[str, Any]] | pa.Table,
        encodings: Encodings | None = None,
    ) -> None:
        """Add or replace articles. A missing topic is predicted."""
        table = articles if isinstance(articles, pa.Table) else articles_table(articles)
        if not len(table):
            return
        if len(table["id"].unique()) < len(table):
            raise InputError("Two of the articles have the same id.")
        encodings = encodings or self.encode(table)
        predicted: Sequence[str | None] = self.ranker.predict_topics(encodings) or [None] * len(
            table
        )
        topics = [own or p for own, p in zip(table["topic"].to_pylist(), predicted, strict=True)]
        self.catalogue.put(table, topics, encodings, to_milliseconds(None))
        self.popularity.inherit(article_keys(table), text_keys(table["id"].to_pylist()))
        self._moment = None

    def remove(self, ids: Iterable[str]) -> None:
        if self.catalogue.remove([ids] if isinstance(ids, str) else ids):
            self._moment = None

    def observe(self, impressions: Iterable[Impression | Mapping[str, Any]] | Events) -> None:
        """Feed the live signals. Each impression counts once the feedback delay has passed."""
        if not isinstance(impressions, Events):
            given = parsed(Impression, impressions)
            impressions = events_of((to_milliseconds(i.time), i.shown, i.clicked) for i in given)
        if self.ranker.settings.live:
            self.popularity.observe(impressions)

    def topics(self, titles: Sequence[str]) -> list[str]:
        """The predicted topic of each headline."""
        if not titles:
            return []
        table = articles_table({"id": "-", "title": title} for title in titles)
        if (predicted := self.ranker.predict_topics(self.ranker.encode(table))) is None:
            raise InputError(f"This {self.ranker.name} model was not trained to predict topics.")
        return predicted

    def score(
        self, history: Sequence[str], candidates: Sequence[str], at: datetime | None = None
    ) -> list[float | None]:
        """A score for each candidate, or None for an unknown id. `at` defaults to now."""
        return self.score_many([(history, candidates)], at)[0]

    def score_many(
        self, requests: Sequence[tuple[Sequence[str], Sequence[str]]], at: datetime | None = None
    ) -> list[list[float | None]]:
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
        """The best `k` unread articles, one per story. The options are the fields of `Query`."""
        return self.recommend_many([Query(history, k, **options)], at)[0]

    @torch.inference_mode()
    def recommend_many(
        self, queries: Sequence[Query], at: datetime | None = None
    ) -> list[list[Recommendation]]:
        """One matrix product shortlists for all readers; the shortlists are then scored exactly."""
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

    def _at(self, at: datetime | None) -> _Moment:
        """Signals change slowly, so "now" is worked out again only once a second."""
        now = to_milliseconds(at)
        if at or self._moment is None or not 0 <= now - self._moment.time <= 1000:
            columns, signals = self.catalogue.columns, None
            keys, published = columns["key"], columns["published"]
            listed = columns["present"] & (now - columns["added"] <= self.window_hours * HOUR)
            prior = tensor(np.where(listed, 0, -np.inf).astype(np.float32))
            if self.ranker.model.uses_signals:
                signals = self.popularity.signals(keys, published, now)
                prior = prior + self.ranker.model.signal_scores(tensor(signals)).detach()
            age = now - self.popularity.born(keys, published, columns["added"], now)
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
        """[readers, rows]"""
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
