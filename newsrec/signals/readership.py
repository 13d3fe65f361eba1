"""How many distinct readers each article had in the last hours."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from newsbase.io.times import HOUR, MINUTE
from newsrec.signals.events import Events

MOST_HOURS = 168
SPANS = np.array([2 * HOUR, 26 * HOUR])
WIDTHS = np.array([MINUTE, 10 * MINUTE, HOUR])
"""The width of a bucket up to each of the SPANS in age, and beyond."""
KEY, COUNT = 0, 1


def _buckets(times: np.ndarray, latest: int) -> np.ndarray:
    return times - times % WIDTHS[SPANS.searchsorted(latest - times)]


def _summed(parts: list[np.ndarray]) -> np.ndarray:
    both = np.concatenate(parts, axis=1)
    keys, places = np.unique(both[KEY], return_inverse=True)
    sums = np.stack([keys, np.bincount(places, both[COUNT], len(keys))]).astype(np.int32)
    return sums[:, sums[COUNT] != 0]


@dataclass(frozen=True)
class Readership:
    """Each reader's latest click on each article, counted in buckets of time.

    A repeated click moves its reader from the earlier bucket to the later one. So the sum over the
    newest buckets counts each reader once. Unlike a signal, it has no feedback delay.
    """

    buckets: Mapping[int, np.ndarray] = field(default_factory=dict)
    """By the time at which a bucket starts: keys and their counts, as [2, n]."""
    latest: int = 0

    def adding(self, events: Events) -> "Readership":
        """Return the readership after events whose articles are keys."""
        if not len(clicks := events.views[events.views["clicked"]]):
            return self
        latest, repeats = (
            max(self.latest, clicks["time"].max()),
            clicks[clicks["click_gap"] < np.inf],
        )
        times = np.append(clicks["time"], repeats["time"] - repeats["click_gap"].astype(np.int64))
        keys = np.append(clicks["article"], repeats["article"])
        changes = np.stack([keys, np.append(clicks["sign"], -repeats["sign"])])
        parts: dict[int, list[np.ndarray]] = defaultdict(list)
        wider = _buckets(np.array(list(self.buckets), np.int64), latest)
        for start, bucket in zip(wider.tolist(), self.buckets.values(), strict=True):
            parts[start].append(bucket)
        for start, own in _grouped(_buckets(times, latest), changes).items():
            parts[start].append(_summed([own]))
        oldest = latest - (MOST_HOURS + 1) * HOUR
        kept = {start: own for start, own in parts.items() if start >= oldest}
        buckets = {s: _summed(own) if len(own) > 1 else own[0] for s, own in kept.items()}
        return Readership(buckets, int(latest))

    def start_of(self, hours: float, now: int) -> int:
        """Return the start of the bucket in which the last hours begin."""
        return int(_buckets(np.array([now - round(hours * HOUR)]), self.latest)[0])

    def between(self, start: int, now: int) -> np.ndarray:
        """Return keys and counts as [2, n]. A key's counts add up to its readers."""
        found = [bucket for time, bucket in self.buckets.items() if start <= time <= now]
        return np.concatenate([np.empty((2, 0), np.int32), *found], axis=1)

    def arrays(self) -> dict[str, np.ndarray]:
        """Return named arrays for `from_arrays`."""
        sizes = [bucket.shape[1] for bucket in self.buckets.values()]
        return {
            "readership.times": np.array(list(self.buckets), np.int64).repeat(sizes),
            "readership.counts": np.ascontiguousarray(self.between(0, self.latest)),
            "readership.latest": np.array([self.latest]),
        }

    @staticmethod
    def from_arrays(arrays: Mapping[str, np.ndarray]) -> "Readership":
        buckets = _grouped(arrays["readership.times"], arrays["readership.counts"])
        return Readership(buckets, int(arrays["readership.latest"][0]))


def _grouped(starts: np.ndarray, columns: np.ndarray) -> dict[int, np.ndarray]:
    order = np.argsort(starts, kind="stable")
    distinct, firsts = np.unique(starts[order], return_index=True)
    return dict(
        zip(distinct.tolist(), np.split(columns[:, order], firsts, axis=1)[1:], strict=True)
    )
