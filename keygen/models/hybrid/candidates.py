"""Keyword candidates for a title, and the evidence on each.

They come from the title's own phrases, from the keywords of similar training titles, and from
keywords that tend to go with the title's terms.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from scipy import sparse

from keygen.models.hybrid.index import Index, Phrases, look_up, ones, terms_of
from keygen.spelling import key_of
from newsbase.ragged import Ragged, offsets_of

NEIGHBOURS = 40
SUGGESTIONS = 30
"""The number of candidates per title besides its own phrases."""
ASSOCIATIONS = 30
"""The number of keywords that are remembered for each term."""
COMMONEST = 3
"""This many of the commonest keywords are candidates for every title."""
EVIDENCE = 34
"""The number of features of a candidate. `CandidateFinder.candidates` names them."""


class Candidates(NamedTuple):
    """The candidates of some titles, sorted by title."""

    title: np.ndarray
    keys: pl.Series
    columns: np.ndarray
    """Each candidate's column in the index, or -1."""
    span: np.ndarray
    """[candidates, 2]: the first and last word of a phrase, or -1."""
    evidence: np.ndarray
    """The ranker's input, as [candidates, EVIDENCE]."""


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


class CandidateFinder:
    """Finds candidates, from statistics that it computes once from an index."""

    def __init__(self, index: Index, is_segmented: bool) -> None:
        self.index, self.is_segmented = index, is_segmented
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
        """Return P(keyword | cue), shrunk for rare cues."""
        together = largest(cues.T.tocsr() @ self.index.keywords, ASSOCIATIONS)
        return scaled(together, 1 / (counts[:-1] + 3))

    def candidates(self, titles: pa.Table) -> Candidates:
        index, words = self.index, titles["words"].to_pylist()
        shape = len(words), len(index.keys)
        phrases, found = Phrases.of(words, self.is_segmented), terms_of(titles)
        own = look_up(index.keys, phrases.keys)
        terms = ones(found["row"].to_numpy(), look_up(index.keys, found["key"]), shape)
        present = ones(phrases.title, own, shape)

        query = self._unit(terms)
        near = largest(query @ self.titles_by_term, NEIGHBOURS)
        keyness = self.keyness[:-1]
        votes = {
            "neighbours": shares(near.power(2), 0.2) @ index.keywords,
            "close_neighbours": shares(near.power(6), 1e-3) @ index.keywords,
            "three_nearest": largest(near, 3) @ index.keywords,
            "terms": query @ self.by_term,
            "strong_terms": query @ self.by_term_squared,
            "keywords": (present * keyness).tocsr() @ self.by_keyword,
        }
        pooled = votes["neighbours"] + votes["close_neighbours"] / 4
        pooled = pooled + votes["terms"] / 3 + votes["keywords"] / 3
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
        as_term, as_phrase, as_keyword, as_both = (
            counts[columns]
            for counts in (self.as_term, self.as_phrase, self.as_keyword, self.as_both)
        )
        strengths = {name: at(matrix) for name, matrix in votes.items()}
        total = at(pooled)
        best = np.zeros(len(words), np.float32)
        np.maximum.at(best, title, total)
        texts = pl.Series(list(map(key_of, words))).gather(title)
        letters = keys.str.split("")
        shared_letters = letters.list.set_intersection(texts.str.split("")).list.len()
        # Saved models depend on this order.
        evidence = {
            "titles_with_it_as_term": np.log1p(as_term) / 3,
            "titles_with_it_as_phrase": np.log1p(as_phrase) / 3,
            "titles_with_it_as_keyword": np.log1p(as_keyword) / 3,
            "titles_with_it_as_both": np.log1p(as_both) / 3,
            "log_keyness": np.log((as_both + 0.1) / (as_phrase + 2)) / 3,
            "keyness": self.keyness[columns],
            "share_absent_from_title": (as_keyword - as_both) / (as_keyword + 1),
            **{f"root_{name}": np.sqrt(vote) for name, vote in strengths.items()},
            "root_pooled": np.sqrt(total),
            "root_mentions_by_neighbours": np.sqrt(at(mentions)),
            **{f"log_{name}": np.log(vote + 1e-3) / 4 + 1 for name, vote in strengths.items()},
            "share_of_best_pooled": total / (best[title] + 1e-3),
            "nearest_similarity": similar.max(1)[title],
            "mean_similarity": (similar.sum(1) / NEIGHBOURS)[title],
            "best_pooled": best[title],
            "title_keyness": ((present @ keyness) / 2)[title],
            "is_phrase": span[:, 0] >= 0,
            "phrase_words": (span[:, 1] - span[:, 0]) / 2,
            "phrase_start": span[:, 0] / 10,
            "bytes": keys.str.len_bytes().to_numpy() / 12,
            "title_bytes": texts.str.len_bytes().to_numpy() / 80,
            "times_in_title": texts.str.count_matches(keys, literal=True).to_numpy().clip(0, 3),
            "share_of_letters_in_title": (shared_letters / letters.list.len()).to_numpy(),
            "has_digit": keys.str.contains("[0-9]").to_numpy(),
        }
        matrix = np.stack(list(evidence.values()), 1, dtype=np.float32)
        return Candidates(title, keys, columns, span, matrix)
