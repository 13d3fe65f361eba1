"""What is remembered of a reader at each of their impressions: the 50 that came before it.

This needs all rows of a reader, but no other reader's. A replay groups its log by reader for it,
and a server reads one reader's rows by key.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from newsbase.io.times import HOUR
from newsbase.ragged import Ragged, flat, offsets_of
from newsrec.data.schema import Outcomes, milliseconds, shown_outcomes
from newsrec.kernels.matching import find_in_rows
from newsrec.kernels.recall import CLICK_GAP, SINCE_CLICKED, recall

REMEMBERED = 50
"""How many of a reader's impressions are remembered."""
PAUSE = HOUR // 2
"""A visit ends when the reader has had no impression for this long."""
_UNKNOWN = np.array([[0, np.inf, np.inf, np.inf, np.inf]], np.float32)


@dataclass(frozen=True)
class Memory:
    """What is remembered at each of some impressions. Spans are in milliseconds, or infinite."""

    articles: Ragged
    """The remembered articles."""
    recollections: np.ndarray
    """For each of them, five columns:

    TIMES_SEEN, SINCE_SEEN    In how many strictly earlier impressions it was, and how long ago.
    SINCE_CLICKED             Since the latest click on it that is older than the feedback delay.
    EXPOSURE_GAP, CLICK_GAP   Since it was last in a list, and last clicked, with no delay. These
                              weigh the impression's own events, and must not reach its signals.
    """
    pace: np.ndarray
    """[impressions, 3]: how many are remembered, the time since the last, and the time since the
    end of the previous visit."""

    @staticmethod
    def of(impressions: pa.Table) -> "Memory":
        """Read the columns that `with_memory` added."""
        recollections, pace = (
            Ragged.from_arrow(impressions[name]).values for name in ("recollections", "pace")
        )
        articles = Ragged.from_arrow(impressions["remembered"])
        return Memory(articles, recollections.reshape(-1, 5), pace.reshape(-1, 3))

    @staticmethod
    def blank(rows: int) -> "Memory":
        nothing = Ragged(np.empty(0, np.int32), np.zeros(rows + 1, np.int64))
        return Memory(nothing, _UNKNOWN[:0], _UNKNOWN[:, :3].repeat(rows, 0))

    def take(self, rows: np.ndarray) -> "Memory":
        places = self.articles.like(np.arange(len(self.recollections))).take(rows)
        articles = places.like(self.articles.values[places.values])
        return Memory(articles, self.recollections[places.values], self.pace[rows])

    def about(self, articles: Ragged) -> np.ndarray:
        """Return the recollections of each impression's `articles`, as [5, articles]."""
        known = self.articles
        places = find_in_rows(known.values, known.offsets, articles.values, articles.offsets)
        return np.concatenate([self.recollections, _UNKNOWN]).T.take(places, axis=1)

    def extend(self, history: Ragged, after_delay: bool = True) -> Ragged:
        """Return each history, followed by the remembered clicks that it lacks.

        Logs such as MIND's give histories that end before the log begins.
        """
        ago = self.recollections[:, SINCE_CLICKED if after_delay else CLICK_GAP]
        known, clicked = self.articles, np.flatnonzero((ago > 0) & (ago < np.inf))
        if not len(clicked):
            return history
        wanted = known.values[clicked], clicked.searchsorted(known.offsets)
        chosen = clicked[find_in_rows(history.values, history.offsets, *wanted) < 0]
        if not len(chosen):
            return history
        chosen = chosen[np.lexsort((-chosen, -ago[chosen], known.owner[chosen]))]
        owners = known.owner[chosen]
        values = np.insert(history.values, history.offsets[owners + 1], known.values[chosen])
        added = offsets_of(np.bincount(owners, minlength=len(history)))
        return Ragged(values, history.offsets + added)


def _pace(times: np.ndarray, past: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Return `Memory.pace`, given each row's range of strictly earlier times in `past`."""
    past = np.append(past, 0)  # -1 indexes this
    since_last = np.where(stops > starts, times - past[stops - 1], np.inf)
    begins = np.diff(past, prepend=0) > PAUSE
    begun = np.maximum.accumulate(np.where(begins, np.arange(len(past)), 0))[stops - 1]
    since_earlier = np.where((stops > starts) & (begun > starts), times - past[begun - 1], np.inf)
    since_visit = np.where(since_last > PAUSE, since_last, since_earlier)
    return np.stack([stops - starts, since_last, since_visit], 1).astype(np.float32)


Ranges = tuple[np.ndarray, np.ndarray, np.ndarray]
"""For each row: where its remembered impressions start and stop in a `Past`, and where the strictly
earlier ones stop."""


class Past(NamedTuple):
    """The impressions that can be remembered: each reader's together, in time order."""

    times: np.ndarray
    outcomes: Outcomes

    def memory(
        self, ranges: Ranges, times: np.ndarray, delay: int, wants_all: np.ndarray, asked: Ragged
    ) -> Memory:
        """Return what is remembered at some times: the clicks, and the articles `asked` about."""
        (starts, stops, strictly), past, shown = ranges, self.outcomes, self.outcomes.candidates
        articles, recollections, offsets = recall(
            *(self.times, past.is_list, shown.values, past.clicked, shown.offsets),
            *(starts, stops, times, delay, wants_all, asked.values, asked.offsets),
            int(max(asked.values.max(initial=0), shown.values.max(initial=0))) + 1,
        )
        pace = _pace(times, self.times, starts, strictly)
        return Memory(Ragged(articles, offsets), recollections, pace)


def positions(times: np.ndarray, is_first: np.ndarray, feeds: np.ndarray) -> Ranges:
    """Return each row's ranges among the rows that `feeds` marks. `is_first` begins a reader."""
    is_later = is_first | (np.diff(times, prepend=0) != 0)
    stops = offsets_of(feeds)[:-1]
    firsts = np.maximum.accumulate(np.where(is_first, stops, 0))
    strictly = np.maximum.accumulate(np.where(is_later, stops, 0))
    starts = np.maximum(firsts, stops - REMEMBERED)
    return starts, stops, np.maximum(strictly, starts)


def remember(impressions: pa.Table, feeds: np.ndarray, wants_all: np.ndarray, delay: int) -> Memory:
    """Return what is remembered at each impression.

    Args:
        impressions: Each reader's rows together, in time order.
        feeds: Which rows are remembered later.
        wants_all: Which rows need every article, and not only their candidates and the clicks.
        delay: The milliseconds until a click is known.
    """
    users, times = flat(impressions["user"]), milliseconds(impressions["time"])
    is_first = np.ones(len(times), bool)
    is_first[1:] = pc.or_(pc.not_equal(users[1:], users[:-1]), pc.equal(users[1:], ""))
    past = Past(times[feeds], shown_outcomes(impressions.drop_columns("history").filter(feeds)))
    candidates = Outcomes.of(impressions).candidates
    return past.memory(positions(times, is_first, feeds), times, delay, wants_all, candidates)


def with_memory(impressions: pa.Table, memory: Memory) -> pa.Table:
    """Add the memory as columns, for `Memory.of` to read."""
    pace = Ragged(memory.pace, np.arange(len(impressions) + 1))
    return (
        impressions.append_column("remembered", memory.articles.to_arrow())
        .append_column("recollections", memory.articles.like(memory.recollections).to_arrow())
        .append_column("pace", pace.to_arrow())
    )
