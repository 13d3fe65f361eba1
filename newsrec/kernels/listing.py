"""The loops behind a list: a reader's interests, the sources of a shortlist, and the picks."""

import numpy as np

from newsrec.kernels.compiled import compiled

NO_INTEREST, UNDECIDED = -1, -2


@compiled()
def top(
    values: np.ndarray, allowed: np.ndarray, counts: np.ndarray, floors: np.ndarray
) -> np.ndarray:
    """Return, for each row of `values`, the places of its `count` largest allowed ones.

    They come largest first, and are above the row's floor. -1 fills up the result. Of equal values
    the later ones win, since a catalogue's later rows tend to be newer.
    """
    out = np.full((len(values), counts.max()), -1)
    size, lowest = values.shape[1], np.float32(-np.inf)
    for row in range(len(values)):
        own, places, count = values[row], out[row], counts[row]
        floor = np.float32(floors[row])
        # Each lane's best value is a candidate, so the best `count` lanes bound all that matters.
        lanes = np.full((2 * count + 63) // 64 * 64, lowest)
        for start in range(0, size, len(lanes)):
            part, is_allowed = own[start : start + len(lanes)], allowed[start : start + len(lanes)]
            for i in range(len(part)):
                value = part[i] if is_allowed[i] else lowest
                lanes[i] = value if value > lanes[i] else lanes[i]
        bound = lowest
        for value in lanes:
            not_below = np.int32(0)
            for i in range(len(lanes)):
                not_below += np.int32(lanes[i] >= value)
            bound = value if not_below >= count and value > bound else bound
        floor, held = max(floor, np.nextafter(bound, lowest)), 0
        for start in range((size - 1) // 32 * 32, -1, -32):
            part, any_above = own[start : start + 32], False
            for i in range(len(part)):
                any_above |= part[i] > floor
            for place in range(start + len(part) - 1 if any_above else start - 1, start - 1, -1):
                if own[place] > floor and allowed[place]:
                    held = min(held + 1, count)
                    i = held - 1
                    while i and own[places[i - 1]] < own[place]:
                        places[i] = places[i - 1]
                        i -= 1
                    places[i] = place
                    if held == count:
                        floor = own[places[count - 1]]
    return out


@compiled()
def nearest_among(
    vectors: np.ndarray, aims: np.ndarray, rows: np.ndarray, count: int
) -> np.ndarray:
    """Return the `count` nearest to each aim among its own `rows`. -1 stands for none."""
    out = np.full((len(aims), count), -1)
    for number in range(len(aims)):
        aim, own = aims[number], rows[number][rows[number] >= 0]
        distances = np.zeros(len(own), np.float32)
        for place in range(len(own)):
            vector, total = vectors[own[place]], np.float32(0)
            for k in range(len(aim)):
                total -= vector[k] * aim[k]
            distances[place] = total
        for rank in range(min(count, len(own))):
            best = distances.argmin()
            out[number, rank], distances[best] = own[best], np.inf
    return out


@compiled()
def follower_shares(
    keys: np.ndarray,
    sums: np.ndarray,
    fading: np.ndarray,
    column: int,
    sources: np.ndarray,
    row_of: np.ndarray,
    size: int,
) -> np.ndarray:
    """Return [1, size]: each row's share of what followed the sources, which weigh 1, 1/2, ...

    `keys` and `sums` are those of a `DecayedSums`, and `row_of` gives the row of each number.
    """
    shares = np.zeros((1, size), np.float32)
    for back in range(len(sources)):
        first, stop = np.searchsorted(keys, np.array([0, 1 << 32]) + (sources[back] << 32))
        if first == stop:
            continue
        weights = fading / (np.maximum(sums[first, :, column] * fading, 0) + 3) / 2**back
        for slot in range(first + 1, stop):  # the first one has the total
            number = (keys[slot] & 0xFFFFFFFF) - 2
            if 0 <= number < len(row_of) and row_of[number] >= 0:
                for life in range(len(weights)):
                    shares[0, row_of[number]] += max(sums[slot, life, column], 0) * weights[life]
    return shares


@compiled()
def group_clicks(
    vectors: np.ndarray, clicks: np.ndarray, least: float
) -> tuple[np.ndarray, np.ndarray]:
    """Take the click with the most related ones as a group, and repeat with the rest.

    Clicks are related if their cosine is at least `least`. Returns each group's unit vector, and
    its share of the clicks.
    """
    count, width = len(clicks), vectors.shape[1]
    related = np.eye(count, dtype=np.int64)
    for i in range(count):
        for j in range(i):
            a, b, cosine = vectors[clicks[i]], vectors[clicks[j]], np.float32(0)
            for k in range(width):
                cosine += a[k] * b[k]
            related[i, j] = related[j, i] = cosine >= least
    sums, shares = np.zeros((count, width), np.float32), np.zeros(count, np.float32)
    sizes, groups = related.sum(1), 0
    while count and sizes.max() > 0:
        leader, total = sizes.argmax(), sums[groups]
        for member in np.flatnonzero(related[leader] * (sizes > 0)):
            vector = vectors[clicks[member]]
            for k in range(width):
                total[k] += vector[k]
            shares[groups] += 1 / count
            sizes -= related[member]
            sizes[member] = 0
        square = np.float32(0)
        for k in range(width):
            square += total[k] * total[k]
        total *= np.float32(1 / (np.sqrt(square) + 1e-6))
        groups += 1
    return sums[:groups], shares[:groups]


@compiled("left", "interest", "due", "told", "tally")
def pick(
    rows: np.ndarray,
    scores: np.ndarray,
    is_new: np.ndarray,
    left: np.ndarray,
    interest: np.ndarray,
    vectors: np.ndarray,
    interests: np.ndarray,
    due: np.ndarray,
    told: np.ndarray,
    tally: np.ndarray,
    rules: np.ndarray,
    cleared: int,
    most: int,
) -> tuple[np.ndarray, int]:
    """Pick up to `most` of the rows that are `left`, which come in falling order of score.

    It stops at one that resembles a story in `told`, unless that one is `cleared`, and returns the
    places of the picks, and that of the suspect or -1.

    `due` has the places that each interest is still due, and `interest` each row's, or UNDECIDED.
    `tally` has the length of `told`, the free places, and those of them that are for new articles.
    `rules` has the weight of variety, the cosine of an interest, and that of one story.
    """
    variety, related, same_story = rules[0], rules[1], rules[2]

    def cosine(a: np.ndarray, b: np.ndarray) -> np.float32:
        total = np.float32(0)
        for k in range(len(a)):
            total += a[k] * b[k]
        return total

    picks, count = np.empty(most, np.int64), 0
    while count < most and left.any():
        only_new = tally[1] <= tally[2] and (left & is_new).any()
        best, best_value = -1, -np.inf
        for place in range(len(rows)):
            if best >= 0 and scores[place] <= best_value:  # it can only lose from here
                break
            if not left[place] or (only_new and not is_new[place]):
                continue
            if interest[place] == UNDECIDED:
                interest[place], nearest = NO_INTEREST, related
                for number in range(len(interests)):
                    alike = cosine(vectors[rows[place]], interests[number])
                    if alike > nearest:
                        interest[place], nearest = number, alike
            surplus = max(1 - np.ceil(due[interest[place]]), 0) if interest[place] >= 0 else 0
            if best < 0 or scores[place] - variety * surplus > best_value:
                best, best_value = place, scores[place] - variety * surplus
        for other in told[: tally[0] if best != cleared else 0]:
            if cosine(vectors[rows[best]], vectors[other]) >= same_story:
                return picks[:count], best
        picks[count], left[best], told[tally[0]] = best, False, rows[best]
        count += 1
        tally[0] += 1
        tally[1] -= 1
        tally[2] -= is_new[best]
        if interest[best] >= 0:
            due[interest[best]] -= 1
    return picks[:count], -1
