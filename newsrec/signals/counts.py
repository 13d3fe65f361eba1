"""What the live signals are computed from: `Events`, and the `Counts` that sum them up."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from newsrec.data.schema import DRAWN, HOUR, MISSING, NEVER, Outcomes, milliseconds

HALF_LIVES = np.array([1, 4, 16]) * HOUR
CLICKS, EXPOSURES, ATTENTION = range(3)
"""The columns of amounts. Among n candidates each gets 1/n attention, as short lists get more
clicks per article."""
SITE = -2
"""Stands for all articles together, whose traffic puts each article's in proportion."""


def decay(elapsed: np.ndarray | int) -> np.ndarray:
    """Return the weight left after some time, for each half-life: [..., half-lives, 1]."""
    return np.exp2(-np.asarray(elapsed)[..., None] / HALF_LIVES)[..., None]


@dataclass(frozen=True)
class Events:
    """Exposures and clicks, one entry per article and time."""

    articles: np.ndarray
    times: np.ndarray
    amounts: np.ndarray
    """Each event's clicks, exposures and attention, as [events, 3]."""

    @staticmethod
    def with_site(articles: np.ndarray, times: np.ndarray, amounts: np.ndarray) -> "Events":
        """Return the given events, followed by their sum at each moment as the site's."""
        moments, moment = np.unique(times, return_inverse=True)
        totals = np.stack([np.bincount(moment, column, len(moments)) for column in amounts.T], 1)
        known = articles != MISSING
        return Events(
            np.concatenate([articles[known], np.full(len(moments), SITE)]),
            np.concatenate([times[known], moments]),
            np.concatenate([amounts[known], totals]),
        )

    @staticmethod
    def of(impressions: pa.Table) -> "Events":
        """Return the impressions' events. Unlabelled ones and drawn non-clicks give none."""
        impressions = impressions.filter(impressions["clicked"].is_valid())
        outcomes = Outcomes.of(impressions)
        shown, clicked = outcomes.candidates, outcomes.clicked
        if DRAWN in impressions.column_names:
            shown, clicked = outcomes.clicks, clicked[clicked]
        attention = 1 / shown.lengths[shown.owner]
        amounts = np.stack([clicked, np.ones(len(attention)), attention], 1)
        times = milliseconds(impressions["time"])[shown.owner]
        return Events.with_site(shown.values, times, amounts)

    @staticmethod
    def joined(parts: Sequence["Events"]) -> "Events":
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return Events(*map(np.concatenate, columns))

    def __add__(self, other: "Events") -> "Events":
        return Events.joined([self, other])

    def where(self, keep: np.ndarray) -> "Events":
        return Events(self.articles[keep], self.times[keep], self.amounts[keep])

    def before(
        self, articles: np.ndarray, cutoffs: np.ndarray, origin: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each article's sums, valued at `origin`, and first event, before its cutoff.

        The events must lie within an hour or so after `origin`.
        """

        def keys(rows: np.ndarray, times: np.ndarray) -> np.ndarray:
            return (rows.astype(np.int64) << 32) + (times - origin)

        order = np.argsort(event_keys := keys(self.articles, self.times))
        event_keys, times = event_keys[order], self.times[order]
        # Integer sums are exact. With floats, a later click would change an earlier score's
        # last digits through rounding.
        unit = 2**24
        weights = self.amounts[order, None] * decay(origin - times) * unit
        running = np.zeros((len(order) + 1, *weights.shape[1:]), np.int64)
        np.cumsum(weights.round().astype(np.int64), 0, out=running[1:])
        first = np.searchsorted(event_keys, articles.astype(np.int64) << 32)
        last = np.searchsorted(event_keys, keys(articles, cutoffs))
        first_seen = np.where(last > first, np.append(times, NEVER)[first], NEVER)
        return (running[last] - running[first]) / unit, first_seen


@dataclass(frozen=True)
class Counts:
    """Decayed sums, per article, of the events before `time`."""

    articles: np.ndarray
    """The articles' numbers, sorted and distinct."""
    sums: np.ndarray
    """Clicks, exposures and attention, valued at `time`: [articles, half-lives, 3]."""
    first_seen: np.ndarray
    time: int

    @staticmethod
    def empty(time: int = 0) -> "Counts":
        none = np.empty(0, np.int64)
        return Counts(none, np.empty((0, len(HALF_LIVES), 3)), none, time)

    @staticmethod
    def grouped(articles: np.ndarray, sums: np.ndarray, seen: np.ndarray, time: int) -> "Counts":
        if not len(articles):
            return Counts.empty(time)
        order = np.argsort(articles, kind="stable")
        distinct, starts = np.unique(articles[order], return_index=True)
        totals = np.add.reduceat(sums[order], starts)
        first_seen = np.minimum.reduceat(seen[order], starts)
        return Counts(distinct.astype(np.int64), totals, first_seen, time)

    @staticmethod
    def of(events: Events, time: int) -> "Counts":
        """Sum the events that are strictly before `time`."""
        past = events.where(events.times < time)
        sums = past.amounts[:, None] * decay(time - past.times)
        return Counts.grouped(past.articles, sums, past.times, time)

    def __add__(self, other: "Counts") -> "Counts":
        time = max(self.time, other.time)
        return Counts.grouped(
            np.concatenate([self.articles, other.articles]),
            np.concatenate([part.sums * decay(time - part.time) for part in (self, other)]),
            np.concatenate([self.first_seen, other.first_seen]),
            time,
        )

    def renumbered(self, old: np.ndarray, new: np.ndarray) -> "Counts":
        """Keep only the site and the articles in `old`, and give those the numbers in `new`."""
        sums, first_seen = self.look_up(np.append(old, SITE))
        found = first_seen != NEVER
        articles = np.append(new, SITE)[found]
        return Counts.grouped(articles, sums[found], first_seen[found], self.time)

    def where(self, keep: np.ndarray) -> "Counts":
        return Counts(self.articles[keep], self.sums[keep], self.first_seen[keep], self.time)

    @cached_property
    def _with_blank(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        sums = np.concatenate([self.sums, np.zeros((1, *self.sums.shape[1:]))])
        return np.append(self.articles, NEVER), sums, np.append(self.first_seen, NEVER)

    def look_up(self, articles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the articles' sums and first sight: zeros and NEVER for one without events."""
        known, sums, first_seen = self._with_blank
        index = np.searchsorted(known, articles)
        index[known[index] != articles] = -1
        return sums[index], first_seen[index]
