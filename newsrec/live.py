"""Live signals: what readers have been clicking lately, and how old an article is.

Training, evaluation and the server all get them from `signals`. It reads `Counts`, which sum up
the past, and optionally the `Events` since then. Times are milliseconds.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from newsrec.schema import DRAWN, MISSING, NEVER, Outcomes, milliseconds

HOUR = 3_600_000
HALF_LIVES = np.array([1, 4, 16]) * HOUR
CLICKS, EXPOSURES, ATTENTION = range(3)
"""An impression of n candidates gives each 1/n attention: short lists are clicked more."""
SITE = -2
"""Stands for all articles together, whose traffic puts each article's in proportion."""

SIGNALS = (
    "click_lift_4h",
    "click_lift_16h",
    "attention_lift_4h",
    "reach_1h",
    "reach_16h",
    "age",
)
PRIOR_CLICKS = 2.0
PRIOR_IMPRESSIONS = 30.0


def _decay(elapsed: np.ndarray | int) -> np.ndarray:
    """[..., half-lives, 1]"""
    return np.exp2(-np.asarray(elapsed)[..., None] / HALF_LIVES)[..., None]


@dataclass(frozen=True)
class Events:
    articles: np.ndarray
    times: np.ndarray
    amounts: np.ndarray
    """[events, 3]: clicks, exposures, attention."""

    @staticmethod
    def with_site(articles: np.ndarray, times: np.ndarray, amounts: np.ndarray) -> "Events":
        """The given events, and their sum at each moment as the site's."""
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
        """Unlabelled impressions give none, nor do drawn non-clicks: no reader ignored them."""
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
        """Each article's sums, valued at `origin`, and first event, strictly before its cutoff.

        The events must lie within an hour or so after `origin`.
        """

        def keys(rows: np.ndarray, times: np.ndarray) -> np.ndarray:
            return (rows.astype(np.int64) << 32) + (times - origin)

        order = np.argsort(event_keys := keys(self.articles, self.times))
        event_keys, times = event_keys[order], self.times[order]
        # Integer sums are exact. With floats, a later click would change an earlier score's
        # last digits through rounding.
        unit = 2**24
        weights = self.amounts[order, None] * _decay(origin - times) * unit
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
    """Sorted and distinct."""
    sums: np.ndarray
    """[articles, half-lives, 3], valued at `time`."""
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
        """Of those events that are strictly before `time`."""
        past = events.where(events.times < time)
        sums = past.amounts[:, None] * _decay(time - past.times)
        return Counts.grouped(past.articles, sums, past.times, time)

    def __add__(self, other: "Counts") -> "Counts":
        time = max(self.time, other.time)
        return Counts.grouped(
            np.concatenate([self.articles, other.articles]),
            np.concatenate([part.sums * _decay(time - part.time) for part in (self, other)]),
            np.concatenate([self.first_seen, other.first_seen]),
            time,
        )

    def renumbered(self, old: np.ndarray, new: np.ndarray) -> "Counts":
        """Only the site and the articles in `old`, now called `new`."""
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
        """Sums and first sight; zeros and NEVER for an article without events."""
        known, sums, first_seen = self._with_blank
        index = np.searchsorted(known, articles)
        index[known[index] != articles] = -1
        return sums[index], first_seen[index]


def signals(
    articles: np.ndarray,
    times: np.ndarray,
    published: np.ndarray,
    counts: Counts,
    recent: Events | None = None,
    delay: int = 0,
) -> np.ndarray:
    """[articles, SIGNALS] at each one's time. Of `recent`, only what is older than `delay` counts.

    A lift is log(clicks / the clicks that the site's average article would have got), with a
    prior that pulls it to 0 when evidence is thin. Reach is the share of impressions that showed
    the article. Both are proportions, so they keep their meaning in denser or sparser traffic,
    and both are 0 when there are no events. Age runs from publication, else from first sight.
    """

    def known(rows: np.ndarray, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sums, first_seen = counts.look_up(rows)
        if recent is not None:
            more, first_recent = recent.before(rows, at - delay, counts.time)
            sums, first_seen = sums + more, np.minimum(first_seen, first_recent)
        return sums * _decay(np.maximum(at - counts.time, 0)), first_seen

    own, first_seen = known(articles, times)
    moments, moment = np.unique(times, return_inverse=True)
    site = known(np.full(len(moments), SITE), moments)[0][moment]

    def lift(half_life: int, per: int) -> np.ndarray:
        rate = site[:, half_life, CLICKS] / np.maximum(site[:, half_life, per], 1e-9)
        expected = own[:, half_life, per] * rate
        return np.log((own[:, half_life, CLICKS] + PRIOR_CLICKS) / (expected + PRIOR_CLICKS))

    def reach(half_life: int) -> np.ndarray:
        impressions = site[:, half_life, ATTENTION] + PRIOR_IMPRESSIONS
        return np.log1p(100 * own[:, half_life, EXPOSURES] / impressions)

    born = np.minimum(np.where(published != NEVER, published, first_seen), times)
    age = np.log1p((times - born) / HOUR)
    columns = [lift(1, EXPOSURES), lift(2, EXPOSURES), lift(1, ATTENTION), reach(0), reach(2), age]
    return np.stack(columns, 1).astype(np.float32)
