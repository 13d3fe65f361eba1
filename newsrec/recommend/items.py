"""What a caller gets: the items of a list."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime

from newsrec.data.attributes import Value
from newsrec.recommend.cards import Card
from newsrec.recommend.reasons import Reasons


@dataclass(frozen=True)
class Recommendation:
    """One article of a recommended list, with all that its card shows."""

    id: str
    """The article's id."""
    title: str
    """Its headline."""
    topic: str | None
    """Its topic as it was given, or else as the model predicts it."""
    score: float
    """Higher is better. Scores compare only within one model and one kind of list."""
    reasons: Reasons | None = None
    """Why it got that score, if that was asked for and the model can tell."""
    subtopic: str | None = None
    """The part of its section."""
    abstract: str | None = None
    """Its summary."""
    url: str | None = None
    """The link to its page."""
    image: str | None = None
    """The link to its picture."""
    tags: tuple[str, ...] = ()
    """Its own tags, or else those that a served keyword model gave it."""
    attributes: dict[str, Value] = field(default_factory=dict, hash=False)
    """Its free attributes."""
    published: datetime | None = None
    """When it was published."""
    expires: datetime | None = None
    """When it will no longer be recommended."""
    reads: int | None = None
    """In a trending list, the number of its distinct readers."""

    @staticmethod
    def of(card: Card, score: float, reads: int | None = None) -> "Recommendation":
        item = object.__new__(Recommendation)  # a frozen class's __init__ takes three times as long
        vars(item).update(
            zip(Card._fields, card, strict=True), score=score, reasons=None, reads=reads
        )
        return item


@dataclass(frozen=True)
class Draft:
    """A finished list whose reasons are still to be worked out."""

    items: list[Recommendation]
    keys: list[int]
    """The items' keys."""
    unknown_topics: list[str]
    """Those of the query's topics that no live article has."""
    unknown_fields: list[str]
    """The same of the names in its `where`."""
    reasons: Callable[[int], Reasons | None]
    """Returns the reasons for the item at a place. It may be called in any thread."""

    def explained(self) -> list[Recommendation]:
        return [replace(item, reasons=self.reasons(n)) for n, item in enumerate(self.items)]
