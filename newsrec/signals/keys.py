"""From articles' keys, which are never reused, to small numbers that index arrays."""

import numpy as np

from newsbase.ragged import distinct
from newsrec.data.schema import MISSING


class ByKey:
    """A number for each key, which is MISSING until it is set."""

    def __init__(self) -> None:
        self._values = np.full(1, MISSING, np.int32)  # the last place serves all larger keys

    def __getitem__(self, keys: np.ndarray) -> np.ndarray:
        return self._values.take(keys, mode="clip")

    def __setitem__(self, keys: np.ndarray, values: np.ndarray | int) -> None:
        if (size := int(keys.max(initial=0)) + 2) > len(self._values):
            room = size + size // 4 - len(self._values)
            self._values = np.pad(self._values, (0, room), constant_values=MISSING)
        self._values[keys] = values


class Numbering:
    """Gives each key in use a number. Those that are freed are given out again."""

    def __init__(self, keys: np.ndarray | None = None) -> None:
        self.keys = np.empty(0, np.int64) if keys is None else keys.copy()
        """The key of each number, or MISSING if it is free."""
        self._numbers = ByKey()
        used = np.flatnonzero(self.keys != MISSING)
        self._numbers[self.keys[used]] = used

    def known(self, keys: np.ndarray) -> np.ndarray:
        """Return the number of each key, or MISSING."""
        return self._numbers[keys]

    def of(self, keys: np.ndarray) -> np.ndarray:
        """Return the number of each key, giving one to those that have none."""
        if len(new := distinct(keys[self._numbers[keys] == MISSING])):
            lacking = max(len(new) - int(np.count_nonzero(self.keys == MISSING)), 0)
            self.keys = np.pad(self.keys, (0, lacking), constant_values=MISSING)
            free = np.flatnonzero(self.keys == MISSING)[: len(new)]
            self.keys[free] = new
            self._numbers[new] = free
        return self._numbers[keys]

    def keep_only(self, numbers: np.ndarray) -> np.ndarray:
        """Free all other numbers, and return those."""
        is_freed = self.keys != MISSING
        is_freed[numbers[numbers >= 0]] = False
        self._numbers[self.keys[is_freed]] = MISSING
        self.keys[is_freed] = MISSING
        return np.flatnonzero(is_freed)
