"""A request for a list, in terms of ids and topic names."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from newsbase.errors import InputError
from newsrec.data.context import Context
from newsrec.recommend.rules import LONGEST_LIST
from newsrec.recommend.where import Filter, Where, any_of, parse_where
from newsrec.signals.readers import Reader
from newsrec.signals.readership import MOST_HOURS

TRENDING_HOURS = 24


@dataclass(frozen=True, kw_only=True)
class Asker:
    """Who a score or a list is for."""

    history: Sequence[str] | None = None
    """The ids that the reader has clicked, oldest first. By default, those of `user`."""
    user: str | Reader | None = None
    """The id of a reader who has been observed. A server passes the reader's stored state."""
    recent: Sequence[str] = ()
    """Clicks that may not have been observed yet. Those that the history lacks are added to it."""
    placement: str | None = None
    """The name of the box that the articles are for."""
    context: Context | None = None
    """Up to four named values, such as `{"device": "phone"}`."""

    def __post_init__(self) -> None:
        self._check_lists("history", "recent")

    def _check_lists(self, *names: str) -> None:
        for name in names:
            if isinstance(getattr(self, name), str):
                raise InputError(f"{name} takes a list, even of one.")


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
    where: Filter | None = None
    """Conditions on articles' fields and attributes, such as `{"paywall": False}`."""
    after: Sequence[str] = ()
    """The ids on the earlier pages of this list, whose stories are not repeated."""
    after_keys: Sequence[int] = ()
    """The same articles by their keys, as a server's cursor holds them."""
    explain: bool = False
    """Whether to give reasons."""
    article: str | None = None
    """It makes this a list of what is similar to that article."""
    hours: float | None = None
    """It makes this a list of what had the most readers in the last hours."""
    conditions: Where = field(init=False, repr=False)
    """`where` and the topics together."""

    def __post_init__(self) -> None:
        self._check_lists("history", "recent", "topics", "exclude_topics", "blocked", "after")
        if not 1 <= self.k <= LONGEST_LIST:
            raise InputError(f"k must be from 1 to {LONGEST_LIST:,}, not {self.k}.")
        if self.per_topic is not None and self.per_topic < 1:
            raise InputError(f"per_topic must be at least 1, not {self.per_topic}.")
        if self.hours is not None and not 0 < self.hours <= MOST_HOURS:
            raise InputError(f"hours must be above 0 and at most {MOST_HOURS}, not {self.hours}.")
        conditions = parse_where(self.where)
        if self.topics is not None:
            conditions += (any_of("topic", list(self.topics)),)
        if self.exclude_topics:
            conditions += (any_of("topic", list(self.exclude_topics))._replace(is_negated=True),)
        object.__setattr__(self, "conditions", conditions)
