"""The state from which a server computes the live signals, as events arrive one by one."""

import numpy as np

from newsrec.data.schema import NEVER
from newsrec.signals.counts import EXPOSURES, SITE, Counts, Events
from newsrec.signals.definitions import signals

MAX_WAITING = 200_000
NO_EVENTS = Events(np.empty(0, np.int64), np.empty(0, np.int64), np.empty((0, 3)))


class SignalState:
    """The counts from training and from observed events, by the hash of each article's id."""

    def __init__(self, trained: Counts, delay: int) -> None:
        self._trained, self._delay = trained, delay
        self._inherited, self._observed = Counts.empty(), Counts.empty()
        self._overlaps = False
        self._waiting = NO_EVENTS
        self._counts: Counts | None = None

    def inherit(self, article_keys: np.ndarray, id_keys: np.ndarray) -> None:
        """Let these articles start from their counts at the end of training."""
        more = self._trained.renumbered(article_keys, id_keys)
        self._inherited += more.where(~np.isin(more.articles, self._inherited.articles))
        self._counts = None

    def observe(self, events: Events) -> None:
        # As in evaluation, a log that reaches into the training period replaces that period's
        # counts, which would otherwise hold its events a second time.
        self._overlaps |= bool((events.times < self._trained.time).any())
        self._waiting += events
        self._counts = None
        if len(self._waiting.times) > MAX_WAITING:  # a long log, with nobody asking meanwhile
            self.counts(int(self._waiting.times.max()))

    def keep(self, keys: np.ndarray) -> None:
        """Forget the articles that are not among these and whose counts have faded."""
        wanted = np.append(keys, SITE)
        self._observed, self._inherited = (
            part.where(np.isin(part.articles, wanted) | (part.sums[:, -1, EXPOSURES] > 0.01))
            for part in (self._observed, self._inherited)
        )
        self._counts = None

    def counts(self, now: int) -> Counts:
        """Return the counts of the events that are older than the feedback delay."""
        waiting = self._waiting
        due = waiting.times < now - self._delay
        if due.any():
            self._observed += Counts.of(waiting, now - self._delay)
            self._waiting = waiting.where(~due)
            self._counts = None
        if self._counts is None:
            self._counts = self._observed if self._overlaps else self._observed + self._inherited
        return self._counts

    def signals(self, keys: np.ndarray, published: np.ndarray, now: int) -> np.ndarray:
        return signals(keys, np.full(len(keys), now), published, self.counts(now))

    def born(
        self, keys: np.ndarray, published: np.ndarray, added: np.ndarray, now: int
    ) -> np.ndarray:
        """Return when each article's age starts: its publication, first sight or addition."""
        first_seen = self.counts(now).look_up(keys)[1]
        return np.where(published != NEVER, published, np.minimum(first_seen, added))
