"""From scores to a list fit to show: filtered, varied, and with each story once."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from newsbase.errors import InputError
from newsrec.data.schema import HOUR
from newsrec.recommend.catalogue import Catalogue

SAME_STORY = 0.8
"""The cosine from which two headlines count as one story."""
SHORTLIST = 128
MAX_K = 1_000
PAGE = 24


@dataclass(frozen=True)
class Query:
    """One reader's request for a list."""

    history: Sequence[str] = ()
    """The ids that the reader has clicked, oldest first."""
    k: int = 10
    """The most articles to return."""
    topics: Sequence[str] | None = None
    """Recommend only articles of these topics."""
    exclude_topics: Sequence[str] = ()
    """Recommend no articles of these topics."""
    per_topic: int | None = None
    """The most articles of one topic."""
    max_age_hours: float | None = None
    """Recommend no older articles."""
    blocked: Sequence[str] = ()
    """Ids that must not be recommended."""
    explain: bool = False
    """Whether to give reasons."""

    def __post_init__(self) -> None:
        for name in ("history", "topics", "exclude_topics", "blocked"):
            if isinstance(getattr(self, name), str):
                raise InputError(f"{name} takes a list, even of one.")
        if not 1 <= self.k <= MAX_K:
            raise InputError(f"k must be from 1 to {MAX_K:,}, not {self.k}.")
        if self.per_topic is not None and self.per_topic < 1:
            raise InputError(f"per_topic must be at least 1, not {self.per_topic}.")


class Selection:
    """One reader's list. It takes shortlists, best first by `rough`, until it is full."""

    def __init__(
        self,
        query: Query,
        catalogue: Catalogue,
        stories: np.ndarray,
        rough: np.ndarray,
        age: np.ndarray,
    ) -> None:
        self.query, self.stories, self.rough = query, stories, rough
        self.topic = catalogue.columns["topic"]
        self.picked: list[tuple[int, float]] = []
        self.per_topic: Counter[int] = Counter()
        self.read = [row for row in catalogue.rows(query.history) if row >= 0]
        rough[[row for row in (*self.read, *catalogue.rows(query.blocked)) if row >= 0]] = -np.inf
        if query.topics is not None or query.exclude_topics:
            wanted = set(catalogue.topics if query.topics is None else query.topics)
            wanted.difference_update(query.exclude_topics)
            rough[np.array([name not in wanted for name in catalogue.topics])[self.topic]] = -np.inf
        if query.max_age_hours is not None:
            rough[age > query.max_age_hours * HOUR] = -np.inf
        self.size = SHORTLIST + 4 * query.k

    def shortlist(self) -> np.ndarray:
        """Return the next best rows, or none once the list is full or the catalogue is spent."""
        if len(self.picked) == self.query.k:
            return np.empty(0, np.int64)
        rough, size = self.rough, min(self.size, len(self.rough))
        rows = np.sort(np.argpartition(rough, -size)[-size:])
        rows = rows[rough[rows] > -np.inf]
        rough[rows] = -np.inf
        self.size *= 2
        return rows

    def offer(self, rows: np.ndarray, scores: np.ndarray) -> None:
        """Add the best of the scored rows to the list, as far as its rules allow."""
        order, cap = np.argsort(-scores, kind="stable"), self.query.per_topic
        for start in range(0, len(order), PAGE):
            page = order[start : start + PAGE]
            earlier = self.read[-100:] + [row for row, _ in self.picked]
            vectors = self.stories[rows[page]]
            repeats = (vectors @ self.stories[earlier].T >= SAME_STORY).any(1)
            alike = vectors @ vectors.T >= SAME_STORY
            for i, (row, score) in enumerate(
                zip(rows[page].tolist(), scores[page].tolist(), strict=True)
            ):
                topic = int(self.topic[row])
                if repeats[i] or self.per_topic[topic] == cap:
                    continue
                self.picked.append((row, score))
                if len(self.picked) == self.query.k:
                    return
                repeats |= alike[i]
                self.per_topic[topic] += topic != 0  # articles without a topic are not one topic
                if self.per_topic[topic] == cap:
                    self.rough[self.topic == topic] = -np.inf
