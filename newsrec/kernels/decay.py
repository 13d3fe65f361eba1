"""The loops behind `signals.sums.DecayedSums`: additions and look-ups, merged in time order."""

import numpy as np

from newsrec.kernels.compiled import compiled

MOST_DOUBLINGS = 400
"""The origin moves on once an addition would be scaled by more than 2 to this power."""
SIEVE = 4095


@compiled("values")
def sweep(
    keys: np.ndarray,
    index: np.ndarray,
    values: np.ndarray,
    origin: int,
    half_lives: np.ndarray,
    added_keys: np.ndarray,
    added_times: np.ndarray,
    added_amounts: np.ndarray,
    added_gaps: np.ndarray,
    groups: np.ndarray,
    times: np.ndarray,
    delay: int,
    members: np.ndarray,
    offsets: np.ndarray,
    least: float,
) -> tuple[np.ndarray, np.ndarray, int, int]:
    """Look up each row's members in its group, after the additions that are due by its time.

    A key is `group << 32 | member`, and member 0 holds its group's total. `index` gives the slots
    of group 0's members, or -1. All values are as they would be at `origin`, so a later addition is
    scaled up, and no sum needs touching as time passes.

    Returns the members' sums and the groups' totals, each as [half-lives, columns, n], the number
    of additions made, and the new origin. No sum is returned as less than `least`.
    """
    _, lives, columns = values.shape
    own = np.zeros((lives, columns, len(members)), np.float32)
    totals = np.zeros((lives, columns, len(groups)), np.float32)
    growth, fading, sieve = np.empty(lives), np.empty(lives), np.full(SIEVE + 1, -1)
    longest = MOST_DOUBLINGS * half_lives.min()

    def last_not_above(key: int, start: int, count: int) -> int:
        while count > 1:
            half = count >> 1
            start += half * (keys[start + half] <= key)  # a branch here would be mispredicted
            count -= half
        return start

    def copy(slot: int, out: np.ndarray, place: int) -> None:
        for life in range(lives):
            for column in range(columns):
                value = values[slot, life, column] * fading[life]
                out[life, column, place] = max(value, least) if abs(value) > 1e-30 else 0

    done = 0
    for row in range(len(groups) if len(keys) else 0):
        while done < len(added_keys) and added_times[done] < times[row] - delay:
            key, time, gap = added_keys[done], added_times[done], added_gaps[done]
            if time - origin > longest:
                for life in range(lives):
                    kept = np.exp2((origin - time) / half_lives[life])
                    for slot in range(len(keys)):
                        for column in range(columns):
                            value = values[slot, life, column] * kept
                            values[slot, life, column] = value if abs(value) > 1e-30 else 0
                origin = time
            if not done or time != added_times[done - 1]:
                for life in range(lives):
                    growth[life] = np.exp2((time - origin) / half_lives[life])
            if key < len(index):
                total, slot = 0, index[key]
            else:
                slot = last_not_above(key, 0, len(keys))
                total = last_not_above(key >> 32 << 32, 0, slot + 1)
            for life in range(lives):
                weight = growth[life] * (
                    1 - np.exp2(-gap / half_lives[life]) if gap < np.inf else 1
                )
                for column in range(columns):
                    values[slot, life, column] += weight * added_amounts[done, column]
                    values[total, life, column] += weight * added_amounts[done, column]
            done += 1

        group = groups[row] << 32
        start = last_not_above(group, 0, len(keys)) if group else 0
        if keys[start] != group:
            continue
        for life in range(lives):
            fading[life] = np.exp2(min(origin - times[row], 0) / half_lives[life])
        copy(start, totals, row)
        if not group:
            for place in range(offsets[row], offsets[row + 1]):
                if members[place] < len(index) and index[members[place]] >= 0:
                    copy(index[members[place]], own, place)
            continue
        stop = start  # most members are not in the group, and the sieve spares their search
        while stop < len(keys) and keys[stop] >> 32 == groups[row]:
            sieve[keys[stop] & SIEVE] = row
            stop += 1
        for place in range(offsets[row], offsets[row + 1]):
            if sieve[members[place] & SIEVE] == row:
                slot = last_not_above(group | members[place], start, stop - start)
                if keys[slot] == group | members[place]:
                    copy(slot, own, place)
    return own, totals, done, origin


@compiled("values")
def add_sorted(
    keys: np.ndarray, values: np.ndarray, some_keys: np.ndarray, more: np.ndarray, scale: np.ndarray
) -> None:
    """Add `more` to the values of `some_keys`, which are among `keys`. Both are sorted.

    `scale` has a factor for each half-life of `more`.
    """
    slot = 0
    for i in range(len(some_keys)):
        while keys[slot] != some_keys[i]:
            slot += 1
        for life in range(values.shape[1]):
            for column in range(values.shape[2]):
                value = more[i, life, column] * scale[life]
                values[slot, life, column] += value if abs(value) > 1e-30 else 0
