"""Sums that fade with time, for articles in groups. Every count of the live state is one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from newsbase.io.times import NEVER
from newsbase.ragged import Ragged, distinct
from newsrec.kernels.decay import add_sorted, sweep

TOTAL = -2
"""Stands for all articles of a group together."""
_NOTHING = Ragged(np.empty(0, np.int64), np.zeros(2, np.int64))


def keys_of(groups: np.ndarray | int, articles: np.ndarray) -> np.ndarray:
    return np.asarray(groups, np.int64) << 32 | articles.astype(np.int64) - TOTAL


class Additions(NamedTuple):
    """Amounts to add, in time order."""

    keys: np.ndarray
    times: np.ndarray
    amounts: np.ndarray
    """[additions, columns]"""
    gaps: np.ndarray
    """The time since the same reader last added to this key, or infinity.

    An addition only makes up what has faded since then, so one reader never weighs more than one.
    """


class Found(NamedTuple):
    """The result of a look-up, each part as [half-lives, columns, n]."""

    own: np.ndarray
    """The sums of each article."""
    total: np.ndarray
    """The totals of each row's group."""


@dataclass
class DecayedSums:
    """Amounts by group and article, each summed with several half-lives.

    The sums do not depend on the order of the additions, and a negative one undoes another.
    """

    half_lives: np.ndarray
    keys: np.ndarray
    """Sorted and distinct, from `keys_of`."""
    values: np.ndarray
    """[keys, half-lives, columns], scaled to their worth at `origin`."""
    origin: int = 0
    _index: np.ndarray | None = None
    """The slot of each key of group 0, or -1."""
    _waiting: Additions | None = None
    _latest: int | None = None
    """The time of the latest queued addition that has been made."""

    @staticmethod
    def empty(half_lives: Sequence[float], columns: int) -> "DecayedSums":
        none = np.empty(0, np.int64)
        values = np.empty((0, len(half_lives), columns))
        return DecayedSums(np.array(half_lives, float), none, values)

    @property
    def groups(self) -> np.ndarray:
        return self.keys >> 32

    @property
    def articles(self) -> np.ndarray:
        return (self.keys & 0xFFFFFFFF) + TOTAL

    def where(self, keep: np.ndarray) -> "DecayedSums":
        """Return a copy of the marked keys."""
        return DecayedSums(self.half_lives, self.keys[keep], self.values[keep], self.origin)

    def copy(self) -> "DecayedSums":
        """Return a copy, with the same additions queued."""
        return replace(self, values=self.values.copy())

    def with_keys(self, keys: np.ndarray) -> "DecayedSums":
        """Return a copy in which each key is replaced. The new ones must be distinct."""
        return replace(self, keys=keys).where(np.argsort(keys))

    def at(self, time: int) -> np.ndarray:
        """Return the values as they have faded by a time."""
        return self.values * self.fading(time)[:, None]

    def fading(self, time: int) -> np.ndarray:
        """Return the share of each half-life's values that is left at a time."""
        return np.exp2(min(self.origin - time, 0) / self.half_lives)

    @staticmethod
    def joined(parts: Sequence["DecayedSums"]) -> "DecayedSums":
        """Return the sum of the parts, none of which has queued additions."""
        origin = max(part.origin for part in parts)
        keys = distinct(np.concatenate([part.keys for part in parts]))
        values = np.zeros((len(keys), *parts[0].values.shape[1:]))
        for part in parts:
            add_sorted(keys, values, part.keys, part.values, part.fading(origin))
        return DecayedSums(parts[0].half_lives, keys, values, origin)

    def _make_room(self, keys: np.ndarray) -> None:
        """Add the missing ones of these sorted, distinct keys."""
        places = np.searchsorted(self.keys, keys)
        if len(keys) and (
            not len(self.keys) or (self.keys.take(places, mode="clip") != keys).any()
        ):
            blank = replace(self, keys=keys, values=np.zeros((len(keys), *self.values.shape[1:])))
            whole = DecayedSums.joined([self, blank])
            self.keys, self.values, self._index = whole.keys, whole.values, None

    def expect(self, additions: Additions) -> None:
        """Queue additions, to be made as look-ups reach their times. None may be queued yet."""
        keys = distinct(additions.keys)
        self._make_room(distinct(np.concatenate([keys, keys >> 32 << 32])))
        self._waiting = additions

    def settle(self) -> None:
        """Make all queued additions."""
        self.catch_up(NEVER, 0)

    def look_up(
        self,
        groups: np.ndarray,
        articles: Ragged,
        times: np.ndarray,
        delay: int,
        signed: bool = False,
    ) -> Found:
        """Return the sums of each row's articles within its group, at its time.

        An addition counts once it is more than `delay` old. Times must not fall. Unless `signed`,
        a sum is at least 0, even if something was taken back that these sums never held.
        """
        if self._latest is not None and len(times) and times[0] - delay <= self._latest:
            raise ValueError("This look-up would see additions from after its time.")
        none = np.empty(0, np.int64)
        waiting = self._waiting or Additions(
            none, none, np.empty((0, 0), np.float32), np.empty(0, np.float32)
        )
        if self._index is None:
            members = self.keys[: np.searchsorted(self.keys, 1 << 32)]
            self._index = np.full(members.max(initial=-1) + 1, -1)
            self._index[members] = np.arange(len(members))
        own, total, done, self.origin = sweep(
            *(self.keys, self._index, self.values, self.origin, self.half_lives),
            *waiting,
            *(groups, times, delay, articles.values - TOTAL, articles.offsets),
            -np.inf if signed else 0.0,
        )
        if done:
            self._latest = int(waiting.times[done - 1])
        is_left = done < len(waiting.keys)
        self._waiting = Additions(*(part[done:] for part in waiting)) if is_left else None
        return Found(own, total)

    def catch_up(self, time: int, delay: int) -> None:
        """Make the queued additions that are known by a time."""
        if self._waiting is not None:
            self.look_up(np.zeros(1, np.int64), _NOTHING, np.array([time]), delay)
