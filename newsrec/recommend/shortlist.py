"""The first step of a list: a hundred or so articles from the catalogue, by a few cheap sources."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from newsbase.io.times import HOUR
from newsbase.ragged import Ragged, distinct
from newsrec.data.schema import MISSING
from newsrec.kernels.listing import follower_shares, nearest_among, top
from newsrec.models.base import TwoTower
from newsrec.models.batches import Batch
from newsrec.models.tanr_live import TanrLive
from newsrec.recommend.interests import Interests
from newsrec.scorer import Scorer
from newsrec.signals.counts import AT, ATTENTION, EXPOSURES, READS, SOON, SOURCES, Counts

MOST_READ = {"5m": 35, "1h": 45, "16h": 25}
"""How many of the most read articles are taken, at each half-life."""
MOST_SHOWN = 30
READ_NEXT = 60
NEAREST = 24
NEWEST = 10
AT_LEAST = 80
"""A shorter shortlist is filled up with what best suits the whole history."""
BOOSTED = 12
"""How many of the articles that rules raise are added."""
RELATED_BY_TEXT, RELATED_BY_READERS = 24, 24
"""The sources of a list of similar articles."""
MOST_READERS = 20
"""The source of a trending list."""
NEW_HOURS = 2
ENOUGH_READERS = 50
"""An article is unproven until it is NEW_HOURS old, or this many readers have met it."""
_COUNTS = np.array([*MOST_READ.values(), MOST_SHOWN, NEWEST])
_FLOORS = np.array([*[1e-20] * len(MOST_READ), 1e-6, -np.inf])
"""How many to take from each row of `Moment.rankings`, and the value that they must exceed."""
SEARCHED_AT_ONCE = 8


@dataclass
class Moment:
    """What all lists at one time share. Arrays have a value for each row of the articles."""

    scorer: Scorer
    counts: Counts
    time: int
    listed: np.ndarray | None = None
    """Which articles may be recommended. By default, all that are published or seen by now."""

    def with_scorer(self, scorer: Scorer) -> "Moment":
        """Return the moment for another model of the same articles, keeping what is computed."""
        other = copy.copy(self)
        other.scorer = scorer
        return other

    def _sums(self, table: str) -> np.ndarray:
        numbers, delay = self.scorer.articles.numbers, self.scorer.settings.delay
        articles, times = Ragged(numbers, np.array([0, len(numbers)])), np.array([self.time])
        return self.counts.tables[table].look_up(times * 0, articles, times, delay).own

    @cached_property
    def age(self) -> np.ndarray:
        """In milliseconds, and negative for an article that is yet to come."""
        articles, cutoff = self.scorer.articles, self.time - self.scorer.settings.delay
        first_seen = self.counts.first_seen_before(articles.numbers, cutoff)
        return self.time - articles.born(slice(None), first_seen)

    @cached_property
    def live(self) -> np.ndarray:
        is_listed = self.age >= 0 if self.listed is None else self.listed
        return is_listed & self.scorer.articles.is_titled

    @cached_property
    def few_live_rows(self) -> np.ndarray | None:
        """The live rows, if they are so few that gathering them costs less than visiting all."""
        rows = np.flatnonzero(self.live)
        return rows if 3 * len(rows) < len(self.live) else None

    @cached_property
    def newness(self) -> np.ndarray:
        return -self.age.clip(0).astype(np.float32)

    @cached_property
    def reads(self) -> np.ndarray:
        """[half-lives, articles]"""
        return self._sums("reads")[:, READS]

    @cached_property
    def exposures(self) -> np.ndarray:
        return self._sums("exposures")

    @cached_property
    def rankings(self) -> np.ndarray:
        """The sources that are the same for all readers: most read, most shown and newest."""
        most_read = (self.reads[AT[life]] for life in MOST_READ)
        return np.stack([*most_read, self.exposures[AT["1h"], ATTENTION], self.newness])

    @cached_property
    def promise(self) -> np.ndarray:
        """A rough score for every article: lately read ones come first, and then new ones."""
        reads = np.log(self.reads[AT["1h"]] + 0.1)
        return (reads - 0.2 * np.log1p(-self.newness / HOUR)).astype(np.float32)

    @cached_property
    def is_unproven(self) -> np.ndarray:
        met = np.maximum(self.reads[-1], self.exposures[-1, EXPOSURES])
        return (self.age < NEW_HOURS * HOUR) & (met < ENOUGH_READERS)


class Search(NamedTuple):
    """What one shortlist is made from."""

    interests: Interests
    allowed: np.ndarray
    scale: int = 1
    """It enlarges every source."""


def _top(values: np.ndarray, allowed: np.ndarray, count: int, floor: float = -np.inf) -> np.ndarray:
    return top(values, allowed, np.full(len(values), count), np.full(len(values), floor))


def _rows(found: np.ndarray) -> np.ndarray:
    return found[found != MISSING]


def most_read(moment: Moment, allowed: np.ndarray, half_life: str, count: int) -> np.ndarray:
    return _rows(_top(moment.reads[AT[half_life], None], allowed, count, 1e-20))


def read_next(moment: Moment, history: np.ndarray, allowed: np.ndarray, count: int) -> np.ndarray:
    """Return what most often followed the last clicks. A click weighs half as much as the next."""
    articles, follows = moment.scorer.articles, moment.counts.tables["follows"]
    follows.catch_up(moment.time, moment.scorer.settings.delay)
    sums, sources = follows.values, articles.numbers[history[::-1][:SOURCES]]
    fading, rows = follows.fading(moment.time), articles.row_by_number
    shares = follower_shares(follows.keys, sums, fading, SOON, sources, rows, len(allowed))
    return _top(shares, allowed, count, 1e-6)


def _likeness(moment: Moment, aims: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    """Yield the products of each reader's aims with live articles, by coarse vectors if there are.

    Several readers share one product of matrices, which halves its cost.
    """
    articles, model, rows = moment.scorer.articles, moment.scorer.model, moment.few_live_rows
    vectors = articles.array(
        "coarse" if isinstance(model, TanrLive) else moment.scorer.story_encoding
    )
    for start in range(0, len(aims), SEARCHED_AT_ONCE):
        some = Ragged.from_arrays(aims[start : start + SEARCHED_AT_ONCE])
        queries = some.values
        if isinstance(model, TanrLive):
            queries = queries @ model.headlines.directions.numpy()
        if rows is None:
            found = queries @ vectors.T
        else:
            found = np.zeros((len(queries), len(vectors)), np.float32)
            found[:, rows] = (vectors.take(rows, 0) @ queries.T).T
        yield from map(some.like(found).__getitem__, range(len(some)))


def _nearest(
    moment: Moment, aims: np.ndarray, likeness: np.ndarray, allowed: np.ndarray, count: int
) -> np.ndarray:
    """Return the nearest articles to each story vector, among those that seem nearest."""
    stories = moment.scorer.articles.array(moment.scorer.story_encoding)
    return nearest_among(stories, aims, _top(likeness, allowed, 4 * count + 32), count)


@torch.inference_mode()
def _filling(moment: Moment, interests: Interests, allowed: np.ndarray, count: int) -> np.ndarray:
    model, articles = moment.scorer.model, moment.scorer.articles
    if isinstance(model, TwoTower):
        history = Ragged.from_arrays([interests.history[-model.settings.history :]])
        anyone = Batch.of(history, history, readers=np.zeros(1, np.int64))
        query = model.queries(articles.encodings, anyone).numpy()
        return _top(query @ articles.array("vector").T, allowed, count)
    if len(interests.history):
        aim = interests.overall[None]
        return _nearest(moment, aim, next(_likeness(moment, [aim])), allowed, count)
    return _top(moment.newness[None], allowed, count)


def _shortlist(moment: Moment, search: Search, likeness: np.ndarray) -> np.ndarray:
    interests, allowed, scale = search
    if np.count_nonzero(allowed) <= AT_LEAST * scale:
        return np.flatnonzero(allowed)
    sources = [
        top(moment.rankings, allowed, _COUNTS * scale, _FLOORS),
        read_next(moment, interests.history, allowed, READ_NEXT * scale),
    ]
    if count := len(likeness):
        aims = interests.vectors[:count]
        sources.append(_nearest(moment, aims, likeness, allowed, NEAREST * scale // count))
    rows = _rows(distinct(np.concatenate(sources, axis=None)))
    if (lacking := AT_LEAST * scale - len(rows)) > 0:
        others = allowed.copy()
        others[rows] = False
        rows = np.union1d(rows, _rows(_filling(moment, interests, others, lacking)))
    return rows


def shortlists(moment: Moment, searches: Sequence[Search]) -> list[np.ndarray]:
    """Return rows among each search's allowed ones, in rising order."""
    aims = [search.interests.vectors[: NEAREST // 4] for search in searches]
    pairs = zip(searches, _likeness(moment, aims), strict=True)
    return [_shortlist(moment, search, likeness) for search, likeness in pairs]


def related(moment: Moment, search: Search, row: int) -> np.ndarray:
    """Return the rows whose headlines are nearest to a row's, and those that are read after it."""
    _, allowed, scale = search
    aim = moment.scorer.articles.array(moment.scorer.story_encoding)[row, None]
    nearest = _nearest(
        moment, aim, next(_likeness(moment, [aim])), allowed, RELATED_BY_TEXT * scale
    )
    followers = read_next(moment, np.array([row]), allowed, RELATED_BY_READERS * scale)
    return _rows(distinct(np.append(nearest, followers)))


def trending(search: Search, reads: np.ndarray, boost: np.ndarray | None) -> np.ndarray:
    """Return the rows with the most readers, as rules weigh them."""
    _, allowed, scale = search
    weighed = reads if boost is None else np.log1p(reads) + boost
    return _rows(_top(weighed[None], allowed & (reads > 0), MOST_READERS * scale))


def boosted(moment: Moment, search: Search, boost: np.ndarray, is_raised: np.ndarray) -> np.ndarray:
    """Return the likeliest of the rows that rules raise, which no other source may have."""
    return _rows(_top((moment.promise + boost)[None], search.allowed & is_raised, BOOSTED))
