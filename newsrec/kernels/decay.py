"""The loop behind `signals.sums.DecayedSums`: additions and look-ups, merged in time order."""

import numpy as np

from newsrec.kernels.compiled import compiled


@compiled("values", "stamps")
def sweep(
    keys: np.ndarray,
    values: np.ndarray,
    stamps: np.ndarray,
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
) -> tuple[np.ndarray, np.ndarray, int]:
    """Look up each row's members in its group, after the additions that are due by its time.

    A key is `group << 32 | member`, and member 0 holds its group's total. Returns the members'
    sums and the groups' totals, each as [half-lives, columns, n], and the number of additions made.
    """
    _, lives, columns = values.shape
    own = np.zeros((lives, columns, len(members)), np.float32)
    totals = np.zeros((lives, columns, len(groups)), np.float32)
    rates = -np.log(2.0) / half_lives

    def last_not_above(key: int, start: int, count: int) -> int:
        while count > 1:
            half = count >> 1
            start += half * (keys[start + half] <= key)  # a branch here would be mispredicted
            count -= half
        return start

    def add(slot: int, addition: int) -> None:
        elapsed, gap = added_times[addition] - stamps[slot], added_gaps[addition]
        for life in range(lives):
            kept = np.exp(rates[life] * elapsed) if elapsed > 0 else 1.0
            weight = np.exp(-rates[life] * elapsed) if elapsed < 0 else 1.0
            if gap < np.inf:
                weight *= 1 - np.exp(rates[life] * gap)
            for column in range(columns):
                earlier = values[slot, life, column] * kept
                values[slot, life, column] = earlier + weight * added_amounts[addition, column]
        stamps[slot] += max(elapsed, 0)

    def copy(slot: int, time: int, out: np.ndarray, place: int) -> None:
        elapsed = max(time - stamps[slot], 0)
        for life in range(lives):
            kept = np.exp(np.float32(max(rates[life] * elapsed, -60.0)))
            for column in range(columns):
                out[life, column, place] = values[slot, life, column] * kept

    done = 0
    total = 0
    for row in range(len(groups) if len(keys) else 0):
        while done < len(added_keys) and added_times[done] < times[row] - delay:
            key = added_keys[done]
            if keys[total] != key >> 32 << 32:
                total = last_not_above(key >> 32 << 32, 0, len(keys))
            add(total, done)
            add(last_not_above(key, total, min(len(keys) - total, (key & 0xFFFFFFFF) + 1)), done)
            done += 1
        group = groups[row] << 32
        start = last_not_above(group, 0, len(keys))
        if keys[start] != group:
            continue
        copy(start, times[row], totals, row)
        count = last_not_above(group | 0xFFFFFFFF, start, len(keys) - start) + 1 - start
        for place in range(offsets[row], offsets[row + 1]):
            slot = last_not_above(group | members[place], start, count)
            if keys[slot] == group | members[place]:
                copy(slot, times[row], own, place)
    return own, totals, done
