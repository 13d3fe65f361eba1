"""The counts of a running server, as events arrive in any order and articles come and go."""

import numpy as np

from newsbase.errors import InputError
from newsrec.data.schema import MISSING
from newsrec.scorer import Scorer
from newsrec.signals.counts import Counts, SavedCounts
from newsrec.signals.events import Events


class SignalState:
    """Holds events until their feedback delay has passed, and then counts them."""

    def __init__(self, saved: SavedCounts, delay: int) -> None:
        self.counts = Counts.empty()
        self.time = 0
        """The time to which the counts have been advanced."""
        self._saved, self._delay = saved, delay
        self._numbers: dict[int, int] = {}
        self._next_number = 0
        self._waiting: list[tuple[int, Events]] = []
        """Batches of events by key, each with its earliest time."""
        self._latest = 0
        """The time of the latest event that has been counted."""
        self._inherits: bool | None = None
        """Whether the counts go on from the saved ones. It is decided when their time comes."""
        self._heirs = np.full(len(saved.keys), MISSING)
        """The number of each saved article that has been added."""

    def numbers(self, keys: np.ndarray) -> np.ndarray:
        """Return the numbers in the counts of the articles with these hashes of their ids."""
        keys, places = np.unique(keys, return_inverse=True)
        listed = keys.tolist()
        for key in listed:
            if key not in self._numbers:
                self._numbers[key] = self._next_number
                self._next_number += 1
        return np.array([self._numbers[key] for key in listed], np.int64)[places]

    def inherit(self, article_keys: np.ndarray, numbers: np.ndarray) -> None:
        """Let these articles start from their counts at the end of training."""
        places = self._saved.places_in(article_keys)
        fresh = (places != MISSING) & (self._heirs == MISSING)
        # Training may have known one id under two titles. Only the first inherits.
        fresh[fresh] = ~np.isin(numbers[places[fresh]], self._heirs)
        self._heirs[fresh] = numbers[places[fresh]]
        if self._inherits and fresh.any():
            self.counts += self._saved.counts.renumbered(self._heirs, fresh)

    def observe(self, events: Events) -> None:
        """Take events whose articles are hashes of ids."""
        times = np.concatenate([events.views["time"], events.trails["time"]])
        if len(times):
            self._waiting.append((int(times.min()), events))

    def advance(self, now: int, scorer: Scorer) -> None:
        """Count the events that are older than the feedback delay."""
        cutoff = now - self._delay
        if cutoff <= self._latest and self._latest:
            raise InputError("Later events have been counted already, so `at` cannot go back.")
        if self._inherits is None and cutoff >= self._saved.time:
            self._count(self._saved.time, scorer)
            self._inherits = self._saved.replaces(self.counts)
            if self._inherits:
                self.counts = self._saved.counts.renumbered(self._heirs)
                self._latest = self._saved.time - 1
        self._count(cutoff, scorer)
        self.time = now

    def _count(self, cutoff: int, scorer: Scorer) -> None:
        if not (parts := [events for earliest, events in self._waiting if earliest < cutoff]):
            return
        self._waiting = [batch for batch in self._waiting if batch[0] >= cutoff]
        for events in parts:
            self.observe(events.where(lambda times: times >= cutoff))
        start = self._saved.time if self._inherits else 0  # the saved counts hold earlier events
        due = Events.joined(parts).where(lambda times: (times >= start) & (times < cutoff))
        self._latest = int(due.views["time"].max(initial=self._latest))
        scorer.queue(due.in_time_order().renumbered(self.numbers), self.counts)
        self.counts.settle()

    def forget_faded(self, now: int, kept: np.ndarray) -> None:
        """Drop the sums that have faded, and the numbers that neither they nor `kept` hold."""
        self.counts = self.counts.without_faded(now)
        tables = self.counts.tables
        in_use = [kept, tables["follows"].groups, *(each.articles for each in tables.values())]
        used = set(np.unique(np.concatenate(in_use)).tolist())
        self._numbers = {key: number for key, number in self._numbers.items() if number in used}
