"""The first step of a list: a hundred or so articles from the catalogue, by a few cheap sources."""

import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from newsbase.ragged import Ragged
from newsbase.tensors import Packed
from newsrec.data.schema import HOUR, MISSING
from newsrec.kernels.matching import top
from newsrec.models.base import TwoTower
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
NEW_HOURS = 2
ENOUGH_READERS = 50
"""An article is unproven until it is NEW_HOURS old, or this many readers have met it."""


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

    def look_up(self, table: str, group: int, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the articles' sums in one group of a table, and the group's totals."""
        articles = Ragged(numbers, np.array([0, len(numbers)]))
        return self.counts.tables[table].look_up(
            np.array([group]), articles, np.array([self.time]), self.scorer.settings.delay
        )

    @cached_property
    def age(self) -> np.ndarray:
        """In milliseconds, and negative for an article that is yet to come."""
        articles, cutoff = self.scorer.articles, self.time - self.scorer.settings.delay
        first_seen = self.counts.first_seen_before(articles.numbers, cutoff)
        return self.time - articles.born(slice(None), first_seen)

    @cached_property
    def live(self) -> np.ndarray:
        return self.age >= 0 if self.listed is None else self.listed

    @cached_property
    def newness(self) -> np.ndarray:
        return -self.age.clip(0).astype(np.float32)

    @cached_property
    def reads(self) -> np.ndarray:
        """[half-lives, articles]"""
        return self.look_up("reads", 0, self.scorer.articles.numbers)[0][:, READS]

    @cached_property
    def exposures(self) -> np.ndarray:
        return self.look_up("exposures", 0, self.scorer.articles.numbers)[0]

    @cached_property
    def is_unproven(self) -> np.ndarray:
        met = np.maximum(self.reads[-1], self.exposures[-1, EXPOSURES])
        return (self.age < NEW_HOURS * HOUR) & (met < ENOUGH_READERS)


def most_read(moment: Moment, allowed: np.ndarray, half_life: str, count: int) -> np.ndarray:
    return top(moment.reads[AT[half_life]], allowed, count, 1e-20)


def _read_next(moment: Moment, history: np.ndarray, allowed: np.ndarray, count: int) -> np.ndarray:
    """Return what most often followed the last clicks. A click weighs half as much as the next."""
    articles, shares = moment.scorer.articles, np.zeros(len(allowed) + 1, np.float32)
    for back, source in enumerate(articles.numbers[history[::-1][:SOURCES]].tolist()):
        if len(numbers := moment.counts.tables["follows"].members(source)):
            own, total = moment.look_up("follows", source, numbers)
            share = (own / (total + 3))[:, SOON].sum(0)
            shares[articles.rows_of(numbers)] += share / 2**back
    return top(shares[:MISSING], allowed, count, 1e-6)


def _nearest(moment: Moment, aims: np.ndarray, allowed: np.ndarray, count: int) -> list[np.ndarray]:
    """Return the nearest articles to each story vector, by way of the coarse ones if there are."""
    articles = moment.scorer.articles
    stories = articles.array(moment.scorer.story_encoding)
    if not isinstance(model := moment.scorer.model, TanrLive):
        return [top(each, allowed, count, -np.inf) for each in aims @ stories.T]
    directions = model.headlines.directions.numpy()
    found = []
    for aim, rough in zip(aims, aims @ directions @ articles.array("coarse").T, strict=True):
        rows = top(rough, allowed, 4 * count + 32, -np.inf)
        found.append(rows[np.argsort(-(stories[rows] @ aim))[:count]])
    return found


@torch.inference_mode()
def _filling(moment: Moment, interests: Interests, allowed: np.ndarray, count: int) -> np.ndarray:
    model, articles = moment.scorer.model, moment.scorer.articles
    if isinstance(model, TwoTower):
        history = Ragged.from_arrays([interests.history[-model.settings.history :]])
        query = model.queries(articles.encodings, Packed.of(history))[0].numpy()
        return top(articles.array("vector") @ query, allowed, count, -np.inf)
    if len(interests.history):
        return _nearest(moment, interests.overall[None], allowed, count)[0]
    return top(moment.newness, allowed, count, -np.inf)


def shortlist(
    moment: Moment, interests: Interests, allowed: np.ndarray, scale: int = 1
) -> np.ndarray:
    """Return rows among the allowed ones, in rising order. `scale` enlarges every source."""
    if np.count_nonzero(allowed) <= AT_LEAST * scale:
        return np.flatnonzero(allowed)
    sources = [most_read(moment, allowed, life, n * scale) for life, n in MOST_READ.items()]
    sources += [
        top(moment.exposures[AT["1h"], ATTENTION], allowed, MOST_SHOWN * scale, 1e-6),
        _read_next(moment, interests.history, allowed, READ_NEXT * scale),
        top(moment.newness, allowed, NEWEST * scale, -np.inf),
    ]
    if len(main := interests.vectors[: NEAREST // 4]):
        sources += _nearest(moment, main, allowed, NEAREST * scale // len(main))
    rows = np.unique(np.concatenate(sources))
    if (lacking := AT_LEAST * scale - len(rows)) > 0:
        others = allowed.copy()
        others[rows] = False
        rows = np.union1d(rows, _filling(moment, interests, others, lacking))
    return rows
