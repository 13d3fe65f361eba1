"""A request for a list, in terms of ids and topic names."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from newsbase.errors import InputError
from newsrec.data.context import Context
from newsrec.data.schema import HOUR
from newsrec.recommend.catalogue import Catalogue
from newsrec.recommend.selection import Wish
from newsrec.signals.readers import Reader

MAX_K = 1_000


@dataclass(frozen=True, kw_only=True)
class Asker:
    """Who a score or a list is for."""

    history: Sequence[str] | None = None
    """The ids that the reader has clicked, oldest first. By default, those of `user`."""
    user: str | Reader | None = None
    """The id of a reader who has been observed. A server passes the reader's stored state."""
    placement: str | None = None
    """The name of the box that the articles are for."""
    context: Context | None = None
    """Up to four named values, such as `{"device": "phone"}`."""

    def __post_init__(self) -> None:
        if isinstance(self.history, str):
            raise InputError("history takes a list, even of one.")


@dataclass(frozen=True, kw_only=True)
class Query(Asker):
    """One reader's request for a list."""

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
        super().__post_init__()
        for name in ("topics", "exclude_topics", "blocked"):
            if isinstance(getattr(self, name), str):
                raise InputError(f"{name} takes a list, even of one.")
        if not 1 <= self.k <= MAX_K:
            raise InputError(f"k must be from 1 to {MAX_K:,}, not {self.k}.")
        if self.per_topic is not None and self.per_topic < 1:
            raise InputError(f"per_topic must be at least 1, not {self.per_topic}.")

    def wish(self, catalogue: Catalogue, age: np.ndarray, dismissed: set[str]) -> Wish:
        """Return the request in rows of the catalogue, given each row's age."""
        topic = catalogue.columns["topic"]
        allowed = np.ones(len(topic), bool)
        allowed[[row for row in catalogue.rows([*self.blocked, *dismissed]) if row >= 0]] = False
        if self.topics is not None or self.exclude_topics:
            wanted = set(catalogue.topics if self.topics is None else self.topics)
            wanted.difference_update(self.exclude_topics)
            allowed &= np.array([name in wanted for name in catalogue.topics])[topic]
        if self.max_age_hours is not None:
            allowed &= age <= self.max_age_hours * HOUR
        return Wish(self.k, allowed, self.per_topic, topic)
