"""Small loops over each reader's history or candidates, which NumPy could do only with padding."""

import numpy as np

from newsrec.kernels.compiled import compiled


@compiled()
def match_terms(
    terms: np.ndarray,
    history: np.ndarray,
    history_offsets: np.ndarray,
    candidates: np.ndarray,
    offsets: np.ndarray,
    vocabulary: int,
) -> np.ndarray:
    """Return [2, candidates]: each one's product with its history's terms, and with the latest.

    `terms` holds pairs of a term and its weight for each article, up to the first weight of 0.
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
                if not terms[article, i, 1]:
                    break
                profile[int(terms[article, i, 0]), 0] += evenly * terms[article, i, 1]
                profile[int(terms[article, i, 0]), 1] += lately * terms[article, i, 1]
            lately *= 0.5 * (lately > 1e-6)
        for place in range(offsets[row], offsets[row + 1]):
            article = candidates[place]
            for i in range(terms.shape[1]):
                if not terms[article, i, 1]:
                    break
                out[0, place] += profile[int(terms[article, i, 0]), 0] * terms[article, i, 1]
                out[1, place] += profile[int(terms[article, i, 0]), 1] * terms[article, i, 1]
        for article in read:
            for i in range(terms.shape[1]):
                if not terms[article, i, 1]:
                    break
                profile[int(terms[article, i, 0]), 0] = profile[int(terms[article, i, 0]), 1] = 0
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
    """Return the last position in `values` of each wanted number within its own row, or -1.

    The numbers are -1 or more.
    """
    out = np.full(len(wanted), -1)
    latest = np.full(values.max() + 2 if len(values) else 0, -1, np.int32)
    for row in range(len(offsets) - 1):
        for i in range(value_offsets[row], value_offsets[row + 1]):
            latest[values[i] + 1] = i
        for place in range(offsets[row], offsets[row + 1]):
            if wanted[place] + 1 < len(latest) and latest[wanted[place] + 1] >= value_offsets[row]:
                out[place] = latest[wanted[place] + 1]
    return out
