"""The live state: what all readers together have done lately. Its size follows the articles."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from newsbase.io.times import HOUR, MINUTE, NEVER
from newsrec.data.schema import MISSING
from newsrec.kernels.matching import row_sums, weighted_sums
from newsrec.signals.events import TRAIL_LENGTH, Events
from newsrec.signals.sums import TOTAL, Additions, DecayedSums, keys_of

HALF_LIVES = {
    "5m": 5 * MINUTE,
    "20m": 20 * MINUTE,
    "1h": HOUR,
    "4h": 4 * HOUR,
    "16h": 16 * HOUR,
    "3d": 72 * HOUR,
}
AT = {label: place for place, label in enumerate(HALF_LIVES)}
"""The place of each half-life in `reads` and `exposures`."""
FOLLOW_AT = {"1h": 0, "3d": 1}
"""The same in `follows`."""
SOURCES = 3
"""A click counts as following each of this many clicks before it."""
COARSE = 32
"""The size of the coarse text vectors that describe an audience."""

READS, LIST_CLICKS = 0, 1
"""The columns of `reads`: all clicks and page views, and only the clicks in lists."""
EXPOSURES, ATTENTION = 0, 1
"""The columns of `exposures`. Among n articles each gets 1/n attention."""
NEXT, SOON = 0, 1
"""The columns of `follows`: the very next click, and any of the next SOURCES."""

TABLES = {
    "reads": (list(HALF_LIVES.values()), 2),
    "exposures": (list(HALF_LIVES.values()), 2),
    "follows": ([HALF_LIVES[label] for label in FOLLOW_AT], 2),  # grouped by the earlier article
    "contexts": ([4 * HOUR], 1),  # reads, grouped by a value of the context
    "audience": ([16 * HOUR], COARSE + 1),  # the readers' vectors, and their number
    "taste": ([16 * HOUR], 2 * (COARSE + 1)),  # the same of what is clicked, and shown
}
"""Each table's half-lives and number of columns."""
SAVED_PARTS = ("keys", "values", "origin")
FADED = 0.01
"""A sum below this is forgotten."""

Vectors = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""Given articles, it returns a matrix of coarse vectors and each article's row in it, or -1."""


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-6)


def _additions(
    records: np.ndarray,
    groups: np.ndarray | int,
    amounts: np.ndarray,
    gaps: np.ndarray | float = np.inf,
) -> Additions:
    return Additions(
        keys_of(groups, records["article"]),
        np.ascontiguousarray(records["time"]),
        amounts.astype(np.float32) * records["sign"][:, None],
        np.broadcast_to(gaps, len(records)).astype(np.float32),
    )


def _of_views(views: np.ndarray, count_repeats: bool) -> dict[str, Additions]:
    clicks = views[views["clicked"]]
    listed = views if count_repeats or views["is_list"].all() else views[views["is_list"]]
    reads = np.stack([clicks["clicked"], clicks["is_list"] | count_repeats], 1)
    exposures = np.ones((len(listed), 2), np.float32)
    exposures[:, ATTENTION] /= listed["size"]
    return {
        "reads": _additions(clicks, 0, reads, np.inf if count_repeats else clicks["click_gap"]),
        "exposures": _additions(
            listed, 0, exposures, np.inf if count_repeats else listed["exposure_gap"]
        ),
    }


def _taste(views: np.ndarray, vectors: Vectors) -> Additions:
    """Sum the vectors of what is clicked and of what is shown in lists, moment by moment."""
    starts = np.flatnonzero(np.diff(views["time"], prepend=-1))
    offsets, (matrix, rows) = np.append(starts, len(views)), vectors(views["article"])
    counted = (views["sign"] * views["is_list"]).astype(np.float32)
    clicked = counted * views["clicked"] * (views["click_gap"] == np.inf)
    shown = counted / views["size"] * (views["exposure_gap"] == np.inf)
    sums = [weighted_sums(matrix, rows, weights, offsets) for weights in (clicked, shown)]
    keys = keys_of(0, np.full(len(starts), MISSING))  # only the total is of use
    return Additions(
        keys, views["time"][starts], np.hstack(sums), np.full(len(starts), np.inf, "f4")
    )


def _of_trails(trails: np.ndarray, vectors: Vectors | None) -> dict[str, Additions]:
    clicks = trails[["article", "time", "sign"]].astype(
        [("article", "i8"), ("time", "i8"), ("sign", "i1")]
    )
    click, back = np.nonzero(trails["earlier"][:, :SOURCES] != MISSING)
    amounts = np.stack([back == 0, back >= 0], 1)
    found = {"follows": _additions(clicks[click], trails["earlier"][click, back], amounts)}
    click, place = np.nonzero(trails["context"] != MISSING)
    amounts = np.ones((len(click), 1))
    found["contexts"] = _additions(clicks[click], trails["context"][click, place], amounts)
    if vectors is not None:
        offsets = np.arange(len(trails) + 1) * TRAIL_LENGTH
        readers = unit(row_sums(*vectors(trails["earlier"].ravel()), offsets))
        found["audience"] = _additions(clicks, 0, np.column_stack([readers, readers.any(1)]))
    return found


@dataclass
class Counts:
    """Decayed sums of events, by the articles' numbers."""

    tables: dict[str, DecayedSums]
    first_seen: np.ndarray
    """The time of each article's first event, even a queued one, or NEVER."""

    @staticmethod
    def empty() -> "Counts":
        tables = {name: DecayedSums.empty(*shape) for name, shape in TABLES.items()}
        return Counts(tables, np.empty(0, np.int64))

    def copy(self) -> "Counts":
        tables = {name: each.copy() for name, each in self.tables.items()}
        return Counts(tables, self.first_seen.copy())

    def _note_sightings(self, articles: np.ndarray, times: np.ndarray) -> None:
        lacking = max(articles.max(initial=-1) + 1 - len(self.first_seen), 0)
        first_seen = np.append(self.first_seen, np.full(lacking + 1, NEVER))
        np.minimum.at(first_seen, articles, times)  # MISSING takes the spare last place
        self.first_seen = first_seen[:-1]

    def expect(self, events: Events, vectors: Vectors | None, count_repeats: bool) -> None:
        """Queue events that are in time order. Without `vectors`, no audience is kept."""
        views = events.views
        self._note_sightings(*(np.ascontiguousarray(views[n]) for n in ("article", "time")))
        additions = _of_views(views, count_repeats) | _of_trails(events.trails, vectors)
        if vectors is not None:
            additions["taste"] = _taste(views, vectors)
        for name, each in additions.items():
            self.tables[name].expect(each)

    def settle(self) -> None:
        """Count all queued events."""
        for table in self.tables.values():
            table.settle()

    def __add__(self, other: "Counts") -> "Counts":
        """Return the sum. It shares the tables to which the other adds nothing."""
        tables = self.tables | {
            name: DecayedSums.joined([self.tables[name], more])
            for name, more in other.tables.items()
            if len(more.keys)
        }
        counts = Counts(tables, self.first_seen)
        counts._note_sightings(np.arange(len(other.first_seen)), other.first_seen)
        return counts

    def first_seen_before(self, articles: np.ndarray, cutoffs: np.ndarray | int) -> np.ndarray:
        """Return the time of each article's first event, or NEVER if that is not yet known."""
        if not len(self.first_seen):
            return np.full(len(articles), NEVER)
        times = self.first_seen.take(articles, mode="clip")
        return np.where((articles < len(self.first_seen)) & (times < cutoffs), times, NEVER)

    def traffic(self, time: int) -> float:
        """Return the number of reads in the last few days."""
        return float(self.tables["reads"].at(time)[:1, -1, READS].sum())

    def without_faded(self, time: int, most_follows: int | None = None) -> "Counts":
        """Return a copy without the sums that have faded, and with only the strongest follows."""
        tables = {}
        for name, table in self.tables.items():
            weights = table.values[:, -1].max(1) * table.fading(time)[-1]
            keep = weights > FADED
            if name == "follows" and most_follows and keep.sum() > most_follows:
                keep = weights > np.partition(weights, -most_follows)[-most_follows]
            is_needed = (table.articles == TOTAL) & np.isin(table.groups, table.groups[keep])
            tables[name] = table.where(keep | is_needed)
        return Counts(tables, self.first_seen.copy())

    def renumbered(self, numbers: np.ndarray, fresh: np.ndarray | None = None) -> "Counts":
        """Give each article its place in `numbers`, and drop those that are MISSING there.

        With `fresh`, keep only the sums that involve a marked article, and so no site totals.
        """
        # The two spare places serve TOTAL and MISSING, which are negative indexes.
        number = np.append(numbers, [TOTAL, MISSING])
        is_fresh = np.append(numbers >= 0 if fresh is None else fresh, [fresh is None, False])
        tables = {}
        for name, table in self.tables.items():
            groups, articles = table.groups, number[table.articles]
            keep = is_fresh[table.articles]
            if name == "follows":
                keep = (keep | is_fresh[groups]) & (number[groups] != MISSING)
                groups = number[groups]
            keep &= articles != MISSING
            tables[name] = table.where(keep).with_keys(keys_of(groups[keep], articles[keep]))
        counts = Counts(tables, np.empty(0, np.int64))
        kept = np.flatnonzero(is_fresh[: len(self.first_seen)])
        counts._note_sightings(numbers[kept], self.first_seen[kept])
        return counts

    def with_vectors_mapped(self, mapping: np.ndarray) -> "Counts":
        """Multiply the sums of coarse vectors by a matrix. A matrix of zeros drops those tables."""
        tables = dict(self.tables)
        for name in "audience", "taste":
            table = tables[name] = tables[name].where(
                np.full(len(tables[name].keys), mapping.any())
            )
            sums = table.values.reshape(-1, COARSE + 1)
            sums[:, :COARSE] = sums[:, :COARSE] @ mapping
        return Counts(tables, self.first_seen)

    def arrays(self) -> dict[str, np.ndarray]:
        """Return named arrays for `from_arrays`."""
        return {"first_seen": self.first_seen} | {
            f"{name}.{part}": np.atleast_1d(getattr(table, part))
            for name, table in self.tables.items()
            for part in SAVED_PARTS
        }

    @staticmethod
    def from_arrays(arrays: Mapping[str, np.ndarray]) -> "Counts":
        """Read the result of `arrays`. A table that it lacks is empty."""
        counts = Counts.empty()
        for name, table in counts.tables.items():
            if f"{name}.keys" in arrays:
                keys, values, origin = (arrays[f"{name}.{part}"] for part in SAVED_PARTS)
                counts.tables[name] = DecayedSums(table.half_lives, keys, values, int(origin[0]))
        return replace(counts, first_seen=arrays["first_seen"])


@dataclass(frozen=True)
class SavedCounts:
    """The counts with which training ended."""

    counts: Counts
    keys: np.ndarray
    """The `article_keys` of the articles, by their numbers in `counts`."""
    time: int
    """The counts hold the events before this time."""

    MOST_FOLLOWS = 500_000

    @staticmethod
    def none() -> "SavedCounts":
        return SavedCounts(Counts.empty(), np.empty(0, np.int64), 0)

    @staticmethod
    def of(counts: Counts, keys: np.ndarray, time: int) -> "SavedCounts":
        return SavedCounts(counts.without_faded(time, SavedCounts.MOST_FOLLOWS), keys, time)

    @property
    def met(self) -> np.ndarray:
        """The keys of the articles that some reader has met."""
        numbers = np.arange(len(self.keys))
        return self.keys[self.counts.first_seen_before(numbers, NEVER - 1) != NEVER]

    def places_in(self, keys: np.ndarray) -> np.ndarray:
        """Return the place among `keys` of each saved article, or MISSING."""
        _, saved, given = np.intersect1d(self.keys, keys, return_indices=True)
        places = np.full(len(self.keys), MISSING)
        places[saved] = given
        return places

    def replaces(self, traffic: float) -> bool:
        """Return whether to go on from these counts, and not from those observed up to their time.

        `traffic` is that of the observed ones. Both cover the same period, so adding them would
        count its events twice.
        """
        return traffic < self.counts.traffic(self.time) / 2
