"""A trained model over a changing catalogue, in terms of article ids."""

import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from itertools import filterfalse
from typing import Any

import numpy as np
import pyarrow as pa

from newsbase.errors import InputError
from newsbase.io.frames import Data, Frame, as_input, is_data
from newsbase.io.location import Place
from newsbase.io.tables.values import as_text
from newsbase.io.times import HOUR, NEVER
from newsbase.reading import DEFAULT_READING, Reading
from newsbase.runner import LocalRunner
from newsbase.text.scripts import can_read
from newsrec.data.readers.articles import read_articles
from newsrec.data.records import (
    Article,
    Impression,
    articles_table,
    observations,
    parsed,
    to_milliseconds,
)
from newsrec.data.schema import article_keys, milliseconds
from newsrec.models.base import Encodings
from newsrec.ranker import Ranker
from newsrec.recommend.cards import Cards
from newsrec.recommend.catalogue import Catalogue
from newsrec.recommend.edition import Edition
from newsrec.recommend.encoded import Encoded
from newsrec.recommend.items import Draft, Recommendation
from newsrec.recommend.observed import Readers
from newsrec.recommend.query import TRENDING_HOURS, Asker, Query
from newsrec.recommend.reasons import Reasons, explain
from newsrec.recommend.rules import Rule
from newsrec.recommend.selection import Selection
from newsrec.recommend.shortlist import Moment
from newsrec.signals.readers import Reader
from newsrec.signals.readership import Readership
from newsrec.signals.state import SignalState, Tally


class Recommender:
    """A trained model with a catalogue of articles. It is not safe to share between threads.

    Example:
        recommender = Recommender.load("model", articles="articles.csv")
        recommender.observe([{"user": "u1", "shown": ["a1", "a2"], "clicked": ["a2"]}])
        for item in recommender.recommend(user="u1", k=5):
            print(item.title, item.score)
    """

    def __init__(self, ranker: Ranker, challenger: Ranker | None = None) -> None:
        self.ranker = ranker
        self.rankers = [ranker, challenger] if challenger else [ranker]
        """By arm. A server's challenger shares the catalogue and the counts."""
        self.catalogue = Catalogue()
        self.signal_state = SignalState(ranker.counts, ranker.settings.delay)
        self.window_hours = math.inf
        """Older articles can be scored and be in histories, but are not recommended."""
        self.counts_on_demand = True
        """Whether a question first counts the due events. A server does that in the background."""
        self.readership = Readership()
        self._rules: dict[str, Rule] = {}
        self._readers = Readers()
        self._encoded = [Encoded(each, self.catalogue) for each in self.rankers]
        self._edition: Edition | None = None
        self._catalogue_changed()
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
            recommender.add_encoded(table, [recommender.ranker.encode(table, LocalRunner().apply)])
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
            articles: A table or its path, or mappings with the fields of `Article`.
            reading: How to read a table.
        """
        if not is_data(articles):
            table = articles_table(articles)
        else:
            source = articles if isinstance(articles, str) else as_input(articles, "articles")
            if isinstance(source, Frame) and not source.rows:
                return
            table = read_articles(source, reading)
        if len(table["id"].unique()) < len(table):
            raise InputError("Two of the articles have the same id.")
        if len(table):
            self.add_encoded(table, [ranker.encode(table) for ranker in self.rankers])

    def add_encoded(
        self,
        articles: pa.Table,
        encodings: Sequence[Encodings],
        cards: Cards | None = None,
        **stored: np.ndarray,
    ) -> None:
        """Add articles that have distinct ids, given what each of `rankers` makes of them.

        A server gives their `cards`, each one's `key`, and when it `opens` and `expires`.
        """
        now, published = to_milliseconds(None), milliseconds(articles["published"])
        columns: dict[str, Any] = stored or {
            "key": np.array(self._readers.keys_of(articles["id"].to_pylist())),
            "opens": np.where((now < published) & (published < NEVER), published, 0),
            "expires": milliseconds(articles["expires"]),
        }
        numbers = self.signal_state.tally.numbering.of(columns["key"])
        cards = cards or Cards.of(articles, self.topics_of(articles, encodings[0]))
        rows = self.catalogue.put(articles, cards, now, number=numbers, **columns)
        for encoded, own in zip(self._encoded, encodings, strict=True):
            encoded.put(rows, articles, own)
        self.signal_state.inherit(article_keys(articles), numbers)
        self._catalogue_changed()

    def _catalogue_changed(self) -> None:
        self._scorers = [each.scorer() for each in self._encoded]
        self.scorer = self._scorers[0]
        self._edition = None

    def _predicted_topics(
        self, articles: pa.Table, encodings: Encodings
    ) -> list[str | None] | None:
        if (topics := self.ranker.predict_topics(encodings)) is None:
            return None
        pairs = zip(articles["title"].to_pylist(), topics, strict=True)
        return [topic if can_read(self.ranker.scripts, title) else None for title, topic in pairs]

    def topics_of(self, articles: pa.Table, encodings: Encodings) -> list[str | None]:
        """Return each article's own topic, or else the predicted one."""
        given = articles["topic"].to_pylist()
        predicted = self._predicted_topics(articles, encodings) or given
        return [own or other for own, other in zip(given, predicted, strict=True)]

    def remove(self, ids: Iterable[str]) -> None:
        """Remove the articles with these ids. Unknown ids are ignored."""
        if self.catalogue.remove([ids] if isinstance(ids, str) else ids):
            self._catalogue_changed()

    def set_rules(self, rules: Mapping[str, Rule | Mapping[str, Any]]) -> None:
        """Replace the editors' rules.

        Args:
            rules: By name, mappings with the fields of `Rule`, such as
                `{"lead": {"pin": 1, "articles": ["a1"], "placement": "home"}}`.
        """
        self._rules = dict(zip(map(str, rules), parsed(Rule, rules.values()), strict=True))
        self._edition = None

    def pinned_ids(self) -> set[str]:
        """Return the ids that pins name. They are recommended even if they are not recent."""
        return {each for rule in self._rules.values() if rule.pin for each in rule.articles or ()}

    def count_in_window(self) -> int:
        """Return how many articles are recent enough to be recommended."""
        return int(self._in_window(to_milliseconds(None)).sum())

    def forget_old(self, keep: int) -> None:
        """Remove the articles that have left the window, except for the newest `keep` of them."""
        catalogue, columns = self.catalogue, self.catalogue.columns
        ages = to_milliseconds(None) - columns["added"]
        old = np.flatnonzero(columns["present"] & (ages > self.window_hours * HOUR))
        surplus = old[np.argsort(-columns["added"][old])][keep:]
        self.remove({catalogue.ids[row] for row in surplus} - self.pinned_ids())

    def resume(self, tally: Tally, traffic: float) -> None:
        """Go on from a server's snapshot, as `SignalState.resume` describes."""
        self.signal_state.resume(tally, traffic)
        columns = self.catalogue.columns
        columns["number"][columns["present"]] = tally.numbering.of(
            columns["key"][columns["present"]]
        )
        self._catalogue_changed()

    def is_sound(self) -> bool:
        """Return whether each model's trial list has finite scores."""
        trial = [Query(history=self.catalogue.ids[:1])]
        drafts = (self.draft_many(trial, arm=arm)[0] for arm in range(len(self.rankers)))
        return all(math.isfinite(item.score) for draft in drafts for item in draft.items)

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
        self._edition = None
        self.readership = self.readership.adding(events)
        if self.ranker.settings.live:
            self.signal_state.observe(events)

    def topics(self, titles: Sequence[str]) -> list[str | None]:
        """Return each headline's predicted topic, or None if the model cannot read its script."""
        if not len(titles):
            return []
        table = articles_table({"id": "-", "title": title} for title in titles)
        if (predicted := self._predicted_topics(table, self.ranker.encode(table))) is None:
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
        self,
        requests: Sequence[tuple[Asker, Sequence[str]]],
        at: datetime | None = None,
        arm: int = 0,
    ) -> list[list[float | None]]:
        """Score several readers' candidates, in one batch."""
        if any(isinstance(ids, str) for _, ids in requests):
            raise InputError("candidates takes a list, even of one.")
        if not requests:
            return []
        edition, askers = self.edition(at, arm), [asker for asker, _ in requests]
        asked = edition.requests(askers, self._readers_of(askers), _horizon(edition, at))
        return edition.score(asked, [ids for _, ids in requests])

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
            **options: `user`, `placement`, `context`, `where`, `topics`, `exclude_topics`,
                `per_topic`, `max_age_hours`, `blocked`, `after` and `explain`, as `Query` has them.
        """
        return self.recommend_many([Query(history=history, k=k, **options)], at)[0]

    def similar(
        self, id: str, k: int = 10, at: datetime | None = None, **options: Any
    ) -> list[Recommendation]:
        """Return what to read after an article: alike in its headline, or read next by others.

        Args:
            id: The article.
            k, at, **options: As in `recommend`. A `history` or a `user` makes the list personal.
        """
        return self.recommend_many([Query(article=id, k=k, **options)], at)[0]

    def trending(
        self, hours: float = TRENDING_HOURS, k: int = 10, at: datetime | None = None, **options: Any
    ) -> list[Recommendation]:
        """Return the articles with the most distinct readers, whose number is their `reads`.

        Args:
            hours: The period that counts, up to a week.
            k, at, **options: As in `recommend`.
        """
        return self.recommend_many([Query(hours=hours, k=k, **options)], at)[0]

    def recommend_many(
        self, queries: Sequence[Query], at: datetime | None = None
    ) -> list[list[Recommendation]]:
        """Return a list for each query. Their shortlists are scored in one batch."""
        drafts = list(zip(self.draft_many(queries, at), queries, strict=True))
        for draft, _ in drafts:
            for kind, names in ("topic", draft.unknown_topics), ("field", draft.unknown_fields):
                for name in names:
                    warnings.warn(f"No article has the {kind} '{name}'.", stacklevel=3)
        return [draft.explained() if query.explain else draft.items for draft, query in drafts]

    def draft_many(
        self, queries: Sequence[Query], at: datetime | None = None, arm: int = 0
    ) -> list[Draft]:
        """Return the lists of `recommend_many`, without the slow work on their reasons."""
        if not queries:
            return []
        catalogue, edition, readers = (
            self.catalogue,
            self.edition(at, arm),
            self._readers_of(queries),
        )
        requests = edition.requests(queries, readers, _horizon(edition, at))
        if not len(catalogue):
            return [Draft([], [], [], [], lambda place: None) for _ in queries]

        def draft(number: int, made: Selection) -> Draft:
            def reasons(place: int) -> Reasons | None:
                request = requests.take(np.array([number]))
                return explain(self.rankers[arm], catalogue, made, request, place)

            query, reads = queries[number], made.wish.reads
            items = [
                Recommendation.of(
                    catalogue.cards[row], score, None if reads is None else int(reads[row])
                )
                for row, score in made.picks
            ]
            keys = catalogue.columns["key"][[row for row, _ in made.picks]].tolist()
            unknown = edition.unknown_topics(query), edition.unknown_fields(query)
            return Draft(items, keys, *unknown, reasons)

        return [draft(*each) for each in enumerate(edition.lists(queries, readers, requests))]

    def _in_window(self, now: int) -> np.ndarray:
        columns = self.catalogue.columns
        is_recent = now - columns["added"] <= self.window_hours * HOUR
        is_out = (columns["published"] <= now) | (columns["published"] == NEVER)
        return columns["present"] & is_recent & is_out & self.catalogue.is_open(slice(None), now)

    def edition(self, at: datetime | None = None, arm: int = 0) -> Edition:
        """Return what all readers share at a time. That of "now" is reused for up to a second."""
        now, state, edition = to_milliseconds(at), self.signal_state, self._edition
        if at and now < self._latest_at:
            raise InputError(f"`at` cannot go back: {at} is before the time of an earlier call.")
        if not at:  # the machine's clock may have been set back
            now = max(now, state.time)
        if (
            edition is None
            or edition.moment.counts is not state.tally.counts
            or edition.readership is not self.readership
            or not 0 <= now - edition.moment.time <= (0 if at else 1000)
        ):
            if self.counts_on_demand:
                state.check_time(now)
                state.advance(now, self.scorer)
            moment = Moment(self.scorer, state.tally.counts, now, self._in_window(now))
            rules = {n: r for n, r in self._rules.items() if r.period[0] <= now < r.period[1]}
            edition = self._edition = Edition(self.catalogue, moment, self.readership, rules)
        if at:
            self._latest_at = now
        return edition.for_challenger(self._scorers[arm]) if arm else edition

    def _readers_of(self, askers: Sequence[Asker]) -> list[Reader | None]:
        users = (asker.user for asker in askers)
        return [
            user if user is None or isinstance(user, Reader) else self._readers.get(as_text(user))
            for user in users
        ]


def _horizon(edition: Edition, at: datetime | None) -> int:
    """Return the time before which a reader's own events count. Without `at`, all of them do."""
    return edition.moment.time if at else max(edition.moment.time, to_milliseconds(None) + 1)
