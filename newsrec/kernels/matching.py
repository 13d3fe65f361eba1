"""Loops that compare each reader's history with their candidates, without padding either."""

import numpy as np

from newsrec.kernels.compiled import compiled

ATTENTION, NEAREST, NEAREST_THREE, LAST, LAST_FIVE = range(5)
"""The rows that `match_vectors` returns."""


@compiled("by_click")
def match_vectors(
    vectors: np.ndarray,
    history: np.ndarray,
    history_offsets: np.ndarray,
    candidates: np.ndarray,
    offsets: np.ndarray,
    focus: float,
    by_click: np.ndarray,
) -> np.ndarray:
    """Return five summaries of each candidate's cosines to its history, as [5, candidates].

    If `by_click` has a row per candidate, it receives each click's term of ATTENTION.
    """
    out = np.zeros((5, len(candidates)), np.float32)
    width = vectors.shape[1]

    def gathered(rows: np.ndarray) -> np.ndarray:
        matrix = np.empty((len(rows), width), np.float32)
        for i in range(len(rows)):
            source, target = vectors[rows[i]], matrix[i]
            for j in range(width):
                target[j] = source[j]
        return matrix

    for row in range(len(offsets) - 1):
        clicks, first = history_offsets[row + 1] - history_offsets[row], offsets[row]
        if not clicks or first == offsets[row + 1]:
            continue
        read = gathered(history[history_offsets[row] : history_offsets[row + 1]])
        cosines = gathered(candidates[first : offsets[row + 1]]) @ read.T
        mean = np.full(clicks, 1 / clicks, np.float32) @ read
        scale = 1 / np.sqrt(mean @ mean + 0.01)
        weights = np.exp(np.float32(focus) * cosines)
        for i in range(len(cosines)):
            own, own_weights, place = cosines[i], weights[i], first + i
            weighted = total = np.float32(0)
            best = second = third = np.float32(-1)
            for click in range(clicks):
                weighted += own_weights[click] * own[click]
                total += own_weights[click]
            for cosine in own:
                third = max(third, min(second, cosine))
                second = max(second, min(best, cosine))
                best = max(best, cosine)
            out[ATTENTION, place] = scale * weighted / total
            out[NEAREST, place] = best
            out[NEAREST_THREE, place] = (best + second * (clicks > 1) + third * (clicks > 2)) / 3
            out[LAST, place] = own[-1]
            out[LAST_FIVE, place] = own[-5:].sum() / 5
            if len(by_click):
                by_click[place, :clicks] = scale * own_weights * own / total
    return out


@compiled()
def match_terms(
    terms: np.ndarray,
    weights: np.ndarray,
    history: np.ndarray,
    history_offsets: np.ndarray,
    candidates: np.ndarray,
    offsets: np.ndarray,
    vocabulary: int,
) -> np.ndarray:
    """Return [2, candidates]: each one's product with its history's terms, and with the latest.

    `terms` and `weights` hold a sparse vector per article, which ends at the first weight of 0.
    The first product is over the root of the history's length. In the second, a click weighs half
    as much as the one after it.
    """
    out = np.zeros((2, len(candidates)), np.float32)
    profile = np.zeros((vocabulary, 2), np.float32)
    for row in range(len(offsets) - 1):
        read = history[history_offsets[row] : history_offsets[row + 1]]
        evenly, lately = 1 / np.sqrt(max(len(read), 1)), 1.0
        for article in read[::-1]:
            for i in range(terms.shape[1]):
                if not weights[article, i]:
                    break
                profile[int(terms[article, i]), 0] += evenly * weights[article, i]
                profile[int(terms[article, i]), 1] += lately * weights[article, i]
            lately *= 0.5 * (lately > 1e-6)
        for place in range(offsets[row], offsets[row + 1]):
            article = candidates[place]
            for i in range(terms.shape[1]):
                if not weights[article, i]:
                    break
                out[0, place] += profile[int(terms[article, i]), 0] * weights[article, i]
                out[1, place] += profile[int(terms[article, i]), 1] * weights[article, i]
        for article in read:
            for i in range(terms.shape[1]):
                if not weights[article, i]:
                    break
                profile[int(terms[article, i]), 0] = profile[int(terms[article, i]), 1] = 0
    return out


@compiled()
def count_matches(
    labels: np.ndarray,
    history: np.ndarray,
    history_offsets: np.ndarray,
    candidates: np.ndarray,
    offsets: np.ndarray,
) -> np.ndarray:
    """Return how many clicks of its history have each candidate's label."""
    out = np.zeros(len(candidates), np.float32)
    for row in range(len(offsets) - 1):
        read = labels[history[history_offsets[row] : history_offsets[row + 1]]]
        for place in range(offsets[row], offsets[row + 1]):
            label, count = labels[candidates[place]], 0
            for i in range(len(read)):
                count += read[i] == label
            out[place] = count
    return out


@compiled()
def row_sums(vectors: np.ndarray, rows: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return the sum of the vectors in each run of `rows`. Negative rows are left out."""
    out = np.zeros((len(offsets) - 1, vectors.shape[1]), np.float32)
    for run in range(len(out)):
        for row in rows[offsets[run] : offsets[run + 1]]:
            for j in range(vectors.shape[1] if row >= 0 else 0):
                out[run, j] += vectors[row, j]
    return out


@compiled()
def weighted_sums(
    vectors: np.ndarray, rows: np.ndarray, weights: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """Return the weighted sum of the vectors in each run of `rows`, and that of the weights.

    Negative rows are left out.
    """
    out = np.zeros((len(offsets) - 1, vectors.shape[1] + 1), np.float32)
    for run in range(len(out)):
        for i in range(offsets[run], offsets[run + 1]):
            if rows[i] >= 0 and weights[i]:
                total, vector = out[run], vectors[rows[i]]
                for j in range(len(vector)):
                    total[j] += weights[i] * vector[j]
                total[-1] += weights[i]
    return out


@compiled()
def row_dots(
    vectors: np.ndarray, rows: np.ndarray, offsets: np.ndarray, directions: np.ndarray
) -> np.ndarray:
    """Return the product of each row's vector with the direction of its run."""
    out = np.empty(len(rows), np.float32)
    for run in range(len(offsets) - 1):
        for i in range(offsets[run], offsets[run + 1]):
            vector, direction, total = vectors[rows[i]], directions[run], np.float32(0)
            for j in range(len(vector)):
                total += vector[j] * direction[j]
            out[i] = total
    return out


@compiled()
def find_in_rows(
    values: np.ndarray, value_offsets: np.ndarray, wanted: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """Return the position in `values` of each wanted number within its own row, or -1."""
    out = np.full(len(wanted), -1)
    for row in range(len(offsets) - 1):
        start, stop = value_offsets[row], value_offsets[row + 1]
        for place in range(offsets[row], offsets[row + 1]):
            found = -1
            for i in range(start, stop):
                found = max(found, i if values[i] == wanted[place] else -1)
            out[place] = found
    return out


@compiled()
def top(values: np.ndarray, allowed: np.ndarray, count: int, floor: float) -> np.ndarray:
    """Return the places of up to `count` allowed values above `floor`, largest first.

    Of equal values the later ones win, since a catalogue's later rows tend to be newer.
    """
    places = np.empty(count, np.int64)
    held = 0
    for place in range(len(values) - 1, -1, -1):
        if values[place] > floor and allowed[place]:
            held = min(held + 1, count)
            i = held - 1
            while i and values[places[i - 1]] < values[place]:
                places[i] = places[i - 1]
                i -= 1
            places[i] = place
            if held == count:
                floor = values[places[-1]]
    return places[:held]
