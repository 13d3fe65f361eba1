"""The loop that sums up each candidate's cosines to its reader's history, without padding."""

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

    # Unlike np.exp, max and min, these compile to vector instructions.
    def exp(x: np.float32) -> np.float32:
        """Exact to about six digits from -20 to 20."""
        x, series = x / np.float32(32), np.float32(1)
        for power in range(8, 0, -1):
            series = np.float32(1) + series * x * np.float32(1 / power)
        for _ in range(5):
            series *= series
        return series

    def larger(a: np.float32, b: np.float32) -> np.float32:
        return a if a > b else b

    def smaller(a: np.float32, b: np.float32) -> np.float32:
        return a if a < b else b

    def products(read: np.ndarray, shown: np.ndarray) -> np.ndarray:
        """Multiply two rows by four at a time. At these sizes BLAS takes twice as long."""
        found = np.empty((len(read), len(shown)), np.float32)
        last = len(shown) - 1
        for j0 in range(0, len(shown), 4):
            j1, j2, j3 = min(j0 + 1, last), min(j0 + 2, last), min(j0 + 3, last)
            b0, b1 = vectors[shown[j0]], vectors[shown[j1]]
            b2, b3 = vectors[shown[j2]], vectors[shown[j3]]
            for i0 in range(0, len(read), 2):
                i1 = min(i0 + 1, len(read) - 1)
                a0, a1 = vectors[read[i0]], vectors[read[i1]]
                s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = np.float32(0)
                for k in range(width):
                    s0, t0 = s0 + a0[k] * b0[k], t0 + a1[k] * b0[k]
                    s1, t1 = s1 + a0[k] * b1[k], t1 + a1[k] * b1[k]
                    s2, t2 = s2 + a0[k] * b2[k], t2 + a1[k] * b2[k]
                    s3, t3 = s3 + a0[k] * b3[k], t3 + a1[k] * b3[k]
                found[i0, j0], found[i0, j1], found[i0, j2], found[i0, j3] = s0, s1, s2, s3
                found[i1, j0], found[i1, j1], found[i1, j2], found[i1, j3] = t0, t1, t2, t3
        return found

    for row in range(len(offsets) - 1):
        clicks = history_offsets[row + 1] - history_offsets[row]
        first, stop = offsets[row], offsets[row + 1]
        if not clicks or first == stop:
            continue
        read, total = (
            history[history_offsets[row] : history_offsets[row + 1]],
            np.zeros(width, np.float32),
        )
        for article in read:
            vector = vectors[article]
            for k in range(width):
                total[k] += vector[k]
        scale = 1 / np.sqrt((total * total).sum() / clicks**2 + 0.01)
        cosines = products(read, candidates[first:stop])  # [clicks, candidates]
        weights = np.empty_like(cosines)
        flat_weights, flat_cosines = weights.ravel(), cosines.ravel()
        for i in range(len(flat_cosines)):
            flat_weights[i] = exp(np.float32(focus) * flat_cosines[i])
        sums = np.zeros((2, stop - first), np.float32)
        best = np.full((3, stop - first), -1, np.float32)
        for click in range(clicks):  # the inner loops run over candidates, in vector registers
            for i in range(stop - first):
                sums[0, i] += weights[click, i] * cosines[click, i]
                sums[1, i] += weights[click, i]
            for i in range(stop - first):
                best[2, i] = larger(best[2, i], smaller(best[1, i], cosines[click, i]))
                best[1, i] = larger(best[1, i], smaller(best[0, i], cosines[click, i]))
                best[0, i] = larger(best[0, i], cosines[click, i])
        for i in range(stop - first):
            out[ATTENTION, first + i] = scale * sums[0, i] / sums[1, i]
            out[NEAREST, first + i] = best[0, i]
            out[LAST, first + i] = cosines[-1, i]
            for rank in range(min(clicks, 3)):
                out[NEAREST_THREE, first + i] += best[rank, i] / 3
            for click in range(max(clicks - 5, 0), clicks):
                out[LAST_FIVE, first + i] += cosines[click, i] / 5
            for click in range(clicks if len(by_click) else 0):
                by_click[first + i, click] = (
                    scale * weights[click, i] * cosines[click, i] / sums[1, i]
                )
    return out
