"""Keyword candidates for a title, and the evidence on each.

They come from the title's own phrases, from the keywords of similar training titles, and from
keywords that tend to go with the title's terms.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from scipy import sparse

from keygen.index import Index, Phrases, look_up, ones, terms_of
from keygen.spelling import key_of
from newsbase.ragged import Ragged, offsets_of

NEIGHBOURS = 40
SUGGESTIONS = 30
"""Candidates per title beyond its own phrases."""
ASSOCIATIONS = 30
"""Keywords remembered per term."""
COMMONEST = 3
"""Keywords that any title may have, whatever its words."""
EVIDENCE = 34


class Candidates(NamedTuple):
    """Sorted by title."""

    title: np.ndarray
    keys: pl.Series
    columns: np.ndarray
    """In the index, or -1."""
    span: np.ndarray
    """[candidates, 2]: the first and last word of a phrase, or -1."""
    evidence: np.ndarray
    """[candidates, EVIDENCE]"""


def largest(matrix: sparse.csr_array, count: int) -> sparse.csr_array:
    """Keep each row's `count` largest values, which must be positive. Ties go by column."""
    rows = Ragged(matrix.data.astype(np.float32, copy=False), matrix.indptr)
    # One integer per entry, value first and then column, is far quicker to sort than pairs.
    keys = (~rows.values.view(np.uint32)).astype(np.uint64) << np.uint64(32)
    keys |= matrix.indices.astype(np.uint64)
    for row in np.flatnonzero(rows.lengths > count):
        keys[matrix.indptr[row] : matrix.indptr[row + 1]].partition(count)
    lengths = np.minimum(rows.lengths, count)
    offsets = offsets_of(lengths)
    kept = keys[np.arange(offsets[-1]) + (matrix.indptr[:-1] - offsets[:-1]).repeat(lengths)]
    values = (~(kept >> np.uint64(32)).astype(np.uint32)).view(np.float32)
    parts = values, kept.astype(np.uint32).astype(np.int32), offsets.astype(np.int32)
    return sparse.csr_array(parts, matrix.shape).sorted_indices()


def scaled(matrix: sparse.csr_array, rows: np.ndarray) -> sparse.csr_array:
    values = (matrix.data * rows.repeat(np.diff(matrix.indptr))).astype(np.float32)
    return sparse.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)


def shares(matrix: sparse.csr_array, prior: float) -> sparse.csr_array:
    return scaled(matrix, 1 / (matrix.sum(axis=1) + prior))


class Sources:
    """The statistics of an index."""

    def __init__(self, index: Index) -> None:
        self.index = index
        titles = index.terms.shape[0]
        # The extra 0 at the end is what column -1 reads.
        self.as_term, self.as_phrase, self.as_keyword, self.as_both = (
            np.append(matrix.sum(axis=0), 0).astype(np.float32)
            for matrix in (
                index.terms,
                index.phrases,
                index.keywords,
                index.phrases * index.keywords,
            )
        )
        # Very common terms say little, and matching on them would touch most titles.
        useful = (self.as_term > 0) & (self.as_term <= max(0.03 * titles, 200))
        self.idf = (np.log((titles + 1) / (self.as_term + 0.5)) * useful).astype(np.float32)
        self.keyness = self.as_both / (self.as_phrase + 1)
        self.idf *= 0.8 + self.keyness  # a term that is often a keyword says more of the subject
        self.commonest = np.argsort(-self.as_keyword[:-1], kind="stable")[:COMMONEST]
        self.titles_by_term = self._unit(index.terms).T.tocsr()
        self.by_term = self._associations(index.terms, self.as_term)
        self.by_term_squared = self.by_term.power(2)
        self.by_keyword = self._associations(index.keywords, self.as_keyword)

    def _unit(self, terms: sparse.csr_array) -> sparse.csr_array:
        weighted = terms.copy()
        weighted.data = self.idf[terms.indices]
        weighted.eliminate_zeros()
        return scaled(weighted, (weighted.power(2).sum(axis=1) + 25) ** -0.5)

    def _associations(self, cues: sparse.csr_array, counts: np.ndarray) -> sparse.csr_array:
        """P(keyword | cue), shrunk for rare cues."""
        together = largest(cues.T.tocsr() @ self.index.keywords, ASSOCIATIONS)
        return scaled(together, 1 / (counts[:-1] + 3))

    def candidates(self, titles: pa.Table) -> Candidates:
        index, words = self.index, titles["words"].to_pylist()
        shape = len(words), len(index.keys)
        phrases, found = Phrases.of(words), terms_of(words)
        own = look_up(index.keys, phrases.keys)
        terms = ones(found["row"].to_numpy(), look_up(index.keys, found["key"]), shape)
        present = ones(phrases.title, own, shape)

        query = self._unit(terms)
        near = largest(query @ self.titles_by_term, NEIGHBOURS)
        keyness = self.keyness[:-1]
        votes = [
            shares(near.power(2), 0.2) @ index.keywords,
            shares(near.power(6), 1e-3) @ index.keywords,
            largest(near, 3) @ index.keywords,
            query @ self.by_term,
            query @ self.by_term_squared,
            (present * keyness).tocsr() @ self.by_keyword,
        ]
        pooled = votes[0] + votes[1] / 4 + votes[3] / 3 + votes[5] / 3
        everyone = np.arange(len(words)).repeat(len(self.commonest))
        pooled += 1e-3 * ones(everyone, np.tile(self.commonest, len(words)), shape)
        suggested = largest(pooled - pooled * present, SUGGESTIONS).tocoo()

        order = np.argsort(np.concatenate([phrases.title, suggested.row]), kind="stable")
        title = np.concatenate([phrases.title, suggested.row])[order]
        columns = np.concatenate([own, suggested.col])[order]
        keys = pl.concat([phrases.keys, index.keys.gather(suggested.col)]).gather(order)
        span = np.full((len(order), 2), -1)
        span[: len(own)] = np.stack([phrases.first, phrases.last], 1)
        span = span[order]
        if not len(order):
            return Candidates(title, keys, columns, span, np.empty((0, EVIDENCE), np.float32))

        def at(matrix: sparse.csr_array) -> np.ndarray:
            return matrix.sorted_indices()[title, columns.clip(0)] * (columns >= 0)

        similar = Ragged(near.data, near.indptr).padded()
        mentions = shares(near.power(2), 0.2) @ index.phrases
        counts = [c[columns] for c in (self.as_term, self.as_phrase, self.as_keyword, self.as_both)]
        _, as_phrase, as_keyword, as_both = counts
        strengths = [*map(at, [*votes, pooled, mentions])]
        best = np.zeros(len(words), np.float32)
        np.maximum.at(best, title, strengths[6])
        texts = pl.Series(list(map(key_of, words))).gather(title)
        letters = keys.str.split("")
        sizes = (similar.max(1), similar.sum(1) / NEIGHBOURS, best, (present @ keyness) / 2)
        evidence = [
            *(np.log1p(count) / 3 for count in counts),
            np.log((as_both + 0.1) / (as_phrase + 2)) / 3,
            self.keyness[columns],
            (as_keyword - as_both) / (as_keyword + 1),
            *np.sqrt(strengths),
            *(np.log(strength + 1e-3) / 4 + 1 for strength in strengths[:6]),
            strengths[6] / (best[title] + 1e-3),
            *(size[title] for size in sizes),
            span[:, 0] >= 0,
            (span[:, 1] - span[:, 0]) / 2,
            span[:, 0] / 10,
            keys.str.len_bytes().to_numpy() / 12,
            texts.str.len_bytes().to_numpy() / 80,
            texts.str.count_matches(keys, literal=True).to_numpy().clip(0, 3),
            (
                letters.list.set_intersection(texts.str.split("")).list.len() / letters.list.len()
            ).to_numpy(),
            keys.str.contains("[0-9]").to_numpy(),
        ]
        return Candidates(title, keys, columns, span, np.stack(evidence, 1, dtype=np.float32))
