"""The catalogue as it stands at one moment, and requests in terms of its rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from newsbase.errors import InputError
from newsbase.io.times import HOUR
from newsbase.ragged import Ragged
from newsrec.data.context import context_codes, context_text
from newsrec.data.schema import MISSING
from newsrec.kernels.compiled import one_blas_thread
from newsrec.kernels.recall import SINCE_CLICKED
from newsrec.models.base import Question
from newsrec.recommend.catalogue import Catalogue
from newsrec.recommend.lists import make_lists
from newsrec.recommend.query import Asker, Query
from newsrec.recommend.rules import Effects, Rule, box_of
from newsrec.recommend.selection import Selection, Wish
from newsrec.recommend.shortlist import Moment
from newsrec.recommend.where import Condition, Where, any_of
from newsrec.scorer import Scorer
from newsrec.signals.changes import memory_of, signed_keys
from newsrec.signals.evidence import Requests
from newsrec.signals.readers import Reader
from newsrec.signals.readership import COUNT, KEY, Readership
from newsrec.signals.snapshot import LANDMARKS, mapping_between

REMEMBERED_FILTERS = 256


class UnknownArticle(InputError):
    """There is no such article, or it is under embargo."""


def _name_of(asker: Asker, reader: Reader | None) -> str:
    """Return the reader's id. After an erasure, no model may find what it learned under that id."""
    if reader:
        return "" if reader.erased else reader.name
    return asker.user if isinstance(asker.user, str) else ""


@dataclass
class Edition:
    """All that scores and lists are made from. It holds until the catalogue changes."""

    catalogue: Catalogue
    moment: Moment
    readership: Readership
    rules: Mapping[str, Rule]
    """Those that are in force."""
    _marked: dict[Where, np.ndarray] = field(default_factory=dict)
    _effects: dict[str | None, Effects | None] = field(default_factory=dict)
    _reads: dict[int, np.ndarray] = field(default_factory=dict)
    _challengers: "Edition | None" = None

    def for_challenger(self, scorer: Scorer) -> "Edition":
        """Return the edition for another model, with the sums of vectors mapped to its own."""
        if self._challengers is None:
            ours, moment = self.moment.scorer, self.moment.with_scorer(scorer)
            if scorer.counts_vectors and ours.counts_vectors:
                rows = np.argsort(-self.catalogue.columns["key"])[:LANDMARKS]
                mapping = mapping_between(ours.articles.coarse[rows], scorer.articles.coarse[rows])
                moment.counts = moment.counts.with_vectors_mapped(mapping)
            self._challengers = replace(self, moment=moment)
        return self._challengers

    def _meeting(self, where: Where) -> np.ndarray:
        """Mark the rows that meet all conditions. The result is shared, and must not be changed."""
        if (marked := self._marked.get(where)) is None:
            marked = self.catalogue.columns["present"]
            for condition in where:
                marked = marked & self.catalogue.index.meeting(condition, len(marked))
            if len(self._marked) < REMEMBERED_FILTERS:
                self._marked[where] = marked
        return marked

    def _is_live(self, condition: Condition) -> bool:
        return bool((self._meeting((condition,)) & self.moment.live).any())

    def unknown_topics(self, query: Query) -> list[str]:
        named = *(query.topics or ()), *query.exclude_topics
        return [topic for topic in named if not self._is_live(any_of("topic", topic))]

    def unknown_fields(self, query: Query) -> list[str]:
        has = (Condition(name, or_missing=True, is_negated=True) for name in query.where or ())
        return [condition.field for condition in has if not self._is_live(condition)]

    def effects(self, placement: str | None) -> Effects | None:
        """Return what the rules do to a placement, or None if it has none."""
        if not self.rules:
            return None
        if (box := box_of(placement)) not in self._effects:
            own = {name: rule for name, rule in self.rules.items() if rule.box in (None, box)}
            if box and not any(rule.box for rule in own.values()):
                return self.effects(None)
            is_open = self.catalogue.is_open(slice(None), self.moment.time)
            is_open &= self.catalogue.columns["is_titled"]
            found = Effects.of(own, self._meeting, self.moment.live, is_open) if own else None
            self._effects[box] = found
        return self._effects[box]

    def reads(self, hours: float) -> np.ndarray:
        """Return the number of each row's distinct readers in the last hours."""
        if (start := self.readership.start_of(hours, self.moment.time)) not in self._reads:
            found = self.readership.between(start, self.moment.time)
            places = self.catalogue.row_by_key[found[KEY]] - MISSING
            sums = np.bincount(places, found[COUNT], len(self.catalogue.ids) + 1)[1:]
            self._reads[start] = sums.clip(0).astype(np.float32)
        return self._reads[start]

    def _readable(self, ids: Iterable[str], keys: Sequence[int] = ()) -> np.ndarray:
        """Return the rows of some ids and keys, without the unknown and the embargoed."""
        catalogue = self.catalogue
        rows = catalogue.rows(ids) + catalogue.row_by_key[np.array(keys, np.int64)].tolist()
        known = np.array([row for row in rows if row != MISSING], np.int64)
        return known[catalogue.can_be_read(known, self.moment.time)]

    def _near(self, asker: Asker) -> int | None:
        """Return the row of the article to which a list is to be similar."""
        if not isinstance(asker, Query) or asker.article is None:
            return None
        if not len(rows := self._readable([asker.article])):
            raise UnknownArticle(f"There is no article {asker.article!r}.")
        return int(rows[0])

    def _history(self, asker: Asker, own: np.ndarray) -> np.ndarray:
        history = (
            own if asker.history is None else np.array(self.catalogue.rows(asker.history), int)
        )
        if asker.recent:
            known = set(history.tolist())
            new = [row for row in self.catalogue.rows(asker.recent) if row not in known]
            history = np.append(history, np.array(new, np.int64))
        if (near := self._near(asker)) is not None:
            history = np.append(history[history != near], near)
        return history

    def requests(
        self, askers: Sequence[Asker], readers: Sequence[Reader | None], now: int
    ) -> Requests:
        """Return the askers in terms of rows. What their readers did before `now` counts."""
        catalogue, settings = self.catalogue, self.moment.scorer.settings
        own = signed_keys([reader.history(now) if reader else b"" for reader in readers])
        own = own.like(catalogue.row_by_key[np.abs(own.values)].astype(np.int64))
        history = Ragged.from_arrays([self._history(each, own[n]) for n, each in enumerate(askers)])
        history = history.where(history.values != MISSING)
        history = history.where(catalogue.can_be_read(history.values, now))
        remembered = readers if settings.live and len(catalogue) else [None] * len(readers)
        memory = memory_of(remembered, now, settings.delay, catalogue.row_by_key.__getitem__)
        is_mute = ~catalogue.can_be_read(memory.articles.values, now)
        memory.recollections[is_mute, SINCE_CLICKED] = np.inf
        contexts = [context_text(asker.placement, asker.context) for asker in askers]
        times = np.full(len(askers), self.moment.time)
        users = np.array(list(map(_name_of, askers, readers)), object)
        return Requests(times, history, memory, context_codes(contexts), users)

    def score(self, requests: Requests, ids: Sequence[Sequence[str]]) -> list[list[float | None]]:
        """Score each request's candidates. One that is unknown or not open gets None."""
        catalogue, moment = self.catalogue, self.moment
        candidates = Ragged.from_lists([catalogue.rows(own) for own in ids])
        if len(catalogue):
            candidates.values[~catalogue.is_open(candidates.values, moment.time)] = MISSING
        with one_blas_thread():
            scores = moment.scorer.score(requests, candidates, moment.counts, Question.SHOWN)
        if MISSING in candidates.values:
            is_missing = candidates.values == MISSING
            scores = scores.like(np.where(is_missing, np.array(None), scores.values))
        return [scores[row].tolist() for row in range(len(scores))]

    def _wish(self, query: Query, reader: Reader | None) -> Wish:
        catalogue, effects = self.catalogue, self.effects(query.placement)
        allowed = self._meeting(query.conditions)
        allowed = allowed & effects.is_unblocked if effects else allowed.copy()
        barred = catalogue.rows(query.blocked)
        if reader and reader.dismissed:
            barred += catalogue.row_by_key[np.array(list(reader.dismissed))].tolist()
        allowed[[row for row in barred if row != MISSING]] = False
        if query.max_age_hours is not None:
            allowed &= self.moment.age <= query.max_age_hours * HOUR
        offset = len(query.after) + len(query.after_keys)
        return Wish(
            query.k,
            allowed,
            query.per_topic,
            catalogue.columns["topic"],
            effects,
            self._readable(query.after, query.after_keys) if offset else None,
            offset,
            self._near(query),
            None if query.hours is None else self.reads(query.hours),
        )

    def lists(
        self, queries: Sequence[Query], readers: Sequence[Reader | None], requests: Requests
    ) -> list[Selection]:
        wishes = list(map(self._wish, queries, readers))
        with one_blas_thread():
            return make_lists(self.moment, requests, wishes)
