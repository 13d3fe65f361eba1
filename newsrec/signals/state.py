"""The counts of a running server, as events arrive in any order and articles come and go."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from newsbase.errors import InputError
from newsbase.io.times import NEVER
from newsrec.data.schema import MISSING
from newsrec.scorer import Scorer
from newsrec.signals.counts import Counts, SavedCounts
from newsrec.signals.events import Events
from newsrec.signals.keys import Numbering

MOST_FOLLOWS = 1_000_000
"""When there are a quarter more pairs of articles than this, the weakest are dropped."""
VIEWS_AT_ONCE = 400_000


def in_batches(parts: Iterable[Events]) -> Iterator[Events]:
    """Join small parts, to spread the fixed cost of counting without holding all in memory."""
    held, size = [], 0
    for part in parts:
        held.append(part)
        if (size := size + len(part.views)) >= VIEWS_AT_ONCE:
            yield Events.joined(held)
            held, size = [], 0
    if size:
        yield Events.joined(held)


@dataclass
class Tally:
    """Counts with their numbering. The counts are replaced and never changed, so that requests
    can go on reading them while another thread adds events."""

    counts: Counts = field(default_factory=Counts.empty)
    numbering: Numbering = field(default_factory=Numbering)
    latest: int = 0
    """The time of the latest event that has been counted."""

    def add(self, events: Events, scorer: Scorer) -> None:
        """Count events whose articles are keys. The scorer must use this numbering."""
        scorer.queue(events.in_time_order().renumbered(self.numbering.of), more := Counts.empty())
        more.settle()
        self.counts += more
        self.latest = int(events.views["time"].max(initial=self.latest))
        if len(self.counts.tables["follows"].keys) > 1.25 * MOST_FOLLOWS:
            self.counts = self.counts.without_faded(self.latest, MOST_FOLLOWS)

    def forget_faded(self, now: int, kept: np.ndarray) -> None:
        """Drop the sums that have faded, and the numbers that neither they nor `kept` hold."""
        counts = self.counts.without_faded(now)
        tables = counts.tables
        in_use = [kept, tables["follows"].groups, *(each.articles for each in tables.values())]
        freed = self.numbering.keep_only(np.concatenate(in_use))
        counts.first_seen[freed[freed < len(counts.first_seen)]] = NEVER
        self.counts = counts


class SignalState:
    """Holds events until their feedback delay has passed, and then counts them."""

    def __init__(self, saved: SavedCounts, delay: int) -> None:
        self.tally = Tally()
        self.time = 0
        """The time to which the counts have been advanced."""
        self._saved, self._delay = saved, delay
        self._waiting: list[tuple[int, bytes]] = []
        """Packed batches of events, each with its earliest time."""
        self._inherits: bool | None = None
        """Whether the counts go on from the saved ones. It is decided when their time comes."""
        self._heirs = np.full(len(saved.keys), MISSING)
        """The number of each saved article that has been added."""

    def resume(self, tally: Tally, traffic: float) -> None:
        """Go on from a tally, in place of one that has counted nothing yet.

        `traffic` is what its `Counts.traffic` was at the time of the saved counts.
        """
        is_heir = self._heirs != MISSING
        self._heirs[is_heir] = tally.numbering.of(self.tally.numbering.keys[self._heirs[is_heir]])
        self.tally = tally
        if tally.latest >= self._saved.time:
            self._inherits = self._saved.replaces(traffic)
        if self._inherits:
            tally.counts += self._saved.counts.renumbered(self._heirs)

    def inherit(self, article_keys: np.ndarray, numbers: np.ndarray) -> None:
        """Let these articles start from their counts at the end of training."""
        places = self._saved.places_in(article_keys)
        fresh = (places != MISSING) & (self._heirs == MISSING)
        # Training may have known one id under two titles. Only the first inherits.
        fresh[fresh] = ~np.isin(numbers[places[fresh]], self._heirs)
        self._heirs[fresh] = numbers[places[fresh]]
        if self._inherits and fresh.any():
            self.tally.counts += self._saved.counts.renumbered(self._heirs, fresh)

    def observe(self, events: Events) -> None:
        """Take events whose articles are keys."""
        if len(events.views):
            self._waiting.append((int(events.views["time"].min()), events.packed()))

    def advance(self, now: int, scorer: Scorer) -> None:
        """Count the events that are older than the feedback delay."""
        cutoff, tally = now - self._delay, self.tally
        if self._inherits is None and cutoff >= self._saved.time:
            self._count(self._saved.time, scorer)
            self._inherits = self._saved.replaces(tally.counts.traffic(self._saved.time))
            if self._inherits:
                tally.counts = self._saved.counts.renumbered(self._heirs)
                tally.latest = self._saved.time - 1
        self._count(cutoff, scorer)
        self.time = now

    def check_time(self, now: int) -> None:
        """Refuse a time at which some of the counted events were not yet known."""
        if self.tally.latest and now - self._delay <= self.tally.latest:
            raise InputError("Later events have been counted already, so `at` cannot go back.")

    def _count(self, cutoff: int, scorer: Scorer) -> None:
        due = [data for earliest, data in self._waiting if earliest < cutoff]
        self._waiting = [batch for batch in self._waiting if batch[0] >= cutoff]
        start = self._saved.time if self._inherits else 0  # the saved counts hold earlier events
        for events in in_batches(map(Events.unpack, due)):
            self.observe(events.where(lambda times: times >= cutoff))
            self.tally.add(events.where(lambda times: (times >= start) & (times < cutoff)), scorer)

    def forget_faded(self, now: int, kept: np.ndarray) -> None:
        self.tally.forget_faded(now, np.concatenate([kept, self._heirs]))
