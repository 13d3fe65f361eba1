"""A request for a list, in terms of ids and topic names."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from newsbase.errors import InputError
from newsrec.data.context import Context
from newsrec.data.schema import HOUR, MISSING
from newsrec.recommend.catalogue import Catalogue, folded
from newsrec.recommend.selection import Wish
from newsrec.recommend.shortlist import Moment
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
    """Recommend only articles of these topics. Case does not matter."""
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

    def named_topics(self) -> list[str]:
        return [*(self.topics or ()), *self.exclude_topics]

    def wish(self, catalogue: Catalogue, moment: Moment, reader: Reader | None) -> Wish:
        """Return the request in rows of the catalogue."""
        topic, allowed = catalogue.columns["topic"], moment.live.copy()
        barred = catalogue.rows(self.blocked)
        if reader and reader.dismissed:
            barred += catalogue.row_by_key[np.array(list(reader.dismissed))].tolist()
        allowed[[row for row in barred if row != MISSING]] = False
        if self.topics is not None or self.exclude_topics:
            known = catalogue.folded_topics
            wanted = set(known if self.topics is None else map(folded, self.topics))
            wanted.difference_update(map(folded, self.exclude_topics))
            allowed &= np.array([name in wanted for name in known])[topic]
        if self.max_age_hours is not None:
            allowed &= moment.age <= self.max_age_hours * HOUR
        return Wish(self.k, allowed, self.per_topic, topic)
