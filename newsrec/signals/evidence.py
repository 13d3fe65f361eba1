"""All that is known about some candidates at their moment. Signals are formulas over this."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from torch import Tensor

from newsbase.io.times import NEVER
from newsbase.ragged import Ragged
from newsrec.data.context import context_codes
from newsrec.data.schema import MISSING, NO_TOPIC, milliseconds
from newsrec.features.hashed_terms import TAG_VOCABULARY, VOCABULARY
from newsrec.kernels import matching
from newsrec.kernels.cosines import match_vectors
from newsrec.signals.counts import COARSE, SOURCES, Counts, unit
from newsrec.signals.events import newest_first
from newsrec.signals.memory import Memory
from newsrec.signals.sums import Found

_NO_TERMS = np.empty((0, 0), np.float32)


@dataclass(frozen=True)
class Articles:
    """What signals and list rules need of the articles, by row of a log's table or a catalogue."""

    encodings: dict[str, Tensor]
    numbers: np.ndarray
    """Each article's number in the counts."""
    titles: Sequence[str]
    is_titled: np.ndarray
    """An article without a title has counts, but is in no history and no list."""
    topic: np.ndarray
    """The number of the given topic, or else of the predicted one, or NO_TOPIC."""
    topic_share: np.ndarray
    """The share of that topic in what readers read in training."""
    published: np.ndarray
    """The time of publication, or NEVER."""
    added: np.ndarray
    """When a catalogue or a store got the article, or NEVER if a log does not tell."""

    def array(self, encoding: str) -> np.ndarray:
        return self.encodings[encoding].numpy()

    @cached_property
    def row_by_number(self) -> np.ndarray:
        """The row of each number, or MISSING. The last place serves all other numbers."""
        rows = np.full(self.numbers.max(initial=0) + 2, MISSING)
        rows[self.numbers] = np.arange(len(self.numbers))
        rows[-1] = MISSING
        return rows

    def rows_of(self, numbers: np.ndarray) -> np.ndarray:
        return self.row_by_number[np.minimum(numbers, len(self.row_by_number) - 1)]

    @cached_property
    def coarse(self) -> np.ndarray:
        """Unit vectors of size COARSE, which keep the broad subject of a headline."""
        return unit(self.array("coarse")[:, :COARSE])

    def coarse_of(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = self.rows_of(numbers)
        return self.coarse, np.where(self.is_titled[rows], rows, MISSING)

    def born(self, rows: np.ndarray | slice, first_seen: np.ndarray) -> np.ndarray:
        """Return when the articles' ages start: at publication, or else when first known."""
        published = self.published[rows]
        return np.where(published != NEVER, published, np.minimum(first_seen, self.added[rows]))


class Requests(NamedTuple):
    """Readers at their moments, in time order. Articles are rows of `Articles`."""

    times: np.ndarray
    history: Ragged
    """The history as it was given, without unknown articles."""
    memory: Memory
    context: np.ndarray
    """From `context_codes`."""
    users: np.ndarray
    """The readers' ids, with empty text for a reader without one."""

    @staticmethod
    def of(impressions: pa.Table) -> "Requests":
        """Read impressions that have the columns of `with_memory`."""
        history = Ragged.from_arrow(impressions["history"])
        return Requests(
            milliseconds(impressions["time"]),
            history.where(history.values != MISSING),
            Memory.of(impressions),
            context_codes(impressions["context"]),
            impressions["user"].to_numpy(),
        )

    def take(self, rows: np.ndarray) -> "Requests":
        history, memory = self.history.take(rows), self.memory.take(rows)
        return Requests(self.times[rows], history, memory, self.context[rows], self.users[rows])


class Reach(NamedTuple):
    """The settings that say how far signals may look."""

    history: int
    """How many of the newest clicks count."""
    delay: int
    focus: float
    """How much more a click weighs for being similar to the candidate."""
    extends_history: bool
    """Whether remembered clicks that a history lacks are added to it."""


@dataclass(frozen=True)
class Evidence:
    """Look-ups for each request's candidates, each made once and only if a signal asks.

    In a replay a look-up moves its table on in time, so each table gets only one.

    Arrays have one value per candidate in their last axis, unless they are said to be by request.
    """

    requests: Requests
    candidates: Ragged
    articles: Articles
    counts: Counts
    reach: Reach
    base_scores: Callable[[Ragged], np.ndarray] | None = None
    """Given the histories, it returns the base model's scores, if there is such a model."""

    def spread(self, by_request: np.ndarray) -> np.ndarray:
        """Repeat each request's value for each of its candidates."""
        return by_request.repeat(self.candidates.lengths, axis=-1)

    @cached_property
    def whole_history(self) -> Ragged:
        requests = self.requests
        extends = self.reach.extends_history
        return requests.memory.extend(requests.history) if extends else requests.history

    @cached_property
    def history(self) -> Ragged:
        return self.whole_history.tail(self.reach.history)

    @cached_property
    def _pairs(self) -> tuple[np.ndarray, ...]:
        history, candidates = self.history, self.candidates
        return history.values, history.offsets, candidates.values, candidates.offsets

    @cached_property
    def _numbers(self) -> Ragged:
        return self.candidates.like(self.articles.numbers[self.candidates.values])

    def _look_up(self, table: str, groups: np.ndarray) -> Found:
        """Look the candidates up in each of their request's [requests, n] groups.

        The parts are [n, half-lives, columns, ...], of which `total` is by request.
        """
        count, width = groups.shape
        rows = np.arange(count).repeat(width)
        numbers = self._numbers if width == 1 else self._numbers.take(rows)
        own, total = self.counts.tables[table].look_up(
            groups.ravel(),
            numbers,
            self.requests.times[rows],
            self.reach.delay,
            table == "audience",
        )
        total = np.moveaxis(total.reshape(*total.shape[:2], count, width), -1, 0)
        if width == 1:
            return Found(own[None], total)
        starts = numbers.offsets[:-1].reshape(count, width).T
        return Found(
            np.moveaxis(own[..., self.spread(starts) + self.candidates.place], 2, 0), total
        )

    def _of_site(self, table: str) -> Found:
        own, total = self._look_up(table, np.zeros((len(self.candidates), 1), np.int64))
        return Found(own[0], total[0])

    @cached_property
    def reads(self) -> Found:
        return self._of_site("reads")

    @cached_property
    def exposures(self) -> Found:
        return self._of_site("exposures")

    @cached_property
    def follows(self) -> Found:
        """What was read after each of the last SOURCES clicks, newest first."""
        rows = newest_first(self.history, SOURCES)
        return self._look_up("follows", np.where(rows < 0, MISSING, self.articles.numbers[rows]))

    @cached_property
    def in_context(self) -> Found:
        """The reads in the placement, and then in each value of the context."""
        codes = self.requests.context
        return self._look_up("contexts", codes[:, : 1 + (codes[:, 1:] != MISSING).any(0).sum()])

    @cached_property
    def audience(self) -> Found:
        return self._of_site("audience")

    @cached_property
    def taste(self) -> np.ndarray:
        """By request: the site's sums, as [clicked or shown, COARSE + 1, requests]."""
        count, times = len(self.candidates), self.requests.times
        nothing = Ragged(times[:0], np.zeros(count + 1, np.int64))
        found = self.counts.tables["taste"].look_up(
            times * 0, nothing, times, self.reach.delay, signed=True
        )
        return found.total.reshape(2, COARSE + 1, count)

    @cached_property
    def first_seen(self) -> np.ndarray:
        cutoffs = self.spread(self.requests.times - self.reach.delay)
        return self.counts.first_seen_before(self._numbers.values, cutoffs)

    @cached_property
    def age(self) -> np.ndarray:
        """In milliseconds. It is 0 for an undated article that is not yet known."""
        times = self.spread(self.requests.times)
        born = self.articles.born(self.candidates.values, self.first_seen)
        return (times - np.minimum(born, times)).astype(np.float32)

    @cached_property
    def recollections(self) -> np.ndarray:
        return self.requests.memory.about(self.candidates)

    @cached_property
    def is_read(self) -> np.ndarray:
        history, candidates = self.whole_history, self.candidates
        found = matching.find_in_rows(
            history.values, history.offsets, candidates.values, candidates.offsets
        )
        return found >= 0

    def _match_vectors(self, by_click: np.ndarray) -> np.ndarray:
        vectors = self.articles.array("vector")
        return match_vectors(vectors, *self._pairs, self.reach.focus, by_click)

    @cached_property
    def cosines(self) -> np.ndarray:
        return self._match_vectors(_NO_TERMS)

    def attention_by_click(self) -> np.ndarray:
        """Return each click's term of the attention, as [candidates, longest history]."""
        shape = len(self.candidates.values), self.history.lengths.max(initial=1)
        self._match_vectors(terms := np.zeros(shape, np.float32))
        return terms

    @cached_property
    def term_matches(self) -> np.ndarray:
        return matching.match_terms(self.articles.array("terms"), *self._pairs, VOCABULARY)

    @cached_property
    def tag_matches(self) -> np.ndarray:
        return matching.match_terms(self.articles.array("tags"), *self._pairs, TAG_VOCABULARY)[0]

    @cached_property
    def topic_matches(self) -> np.ndarray:
        topics = self.articles.topic
        has_topic = topics[self.candidates.values] != NO_TOPIC
        return matching.count_matches(topics, *self._pairs) * has_topic

    @cached_property
    def coarse_reader(self) -> np.ndarray:
        """By request: the direction of the history's coarse vectors, as [requests, COARSE]."""
        return unit(matching.row_sums(self.articles.coarse, *self._pairs[:2]))

    def along(self, directions: np.ndarray) -> np.ndarray:
        """Return the product of each candidate's coarse vector with its request's direction."""
        candidates, directions = self.candidates, directions.astype(np.float32)
        return matching.row_dots(
            self.articles.coarse, candidates.values, candidates.offsets, directions
        )
