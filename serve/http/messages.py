"""Requests, with their limits."""

from datetime import datetime, tzinfo
from typing import Annotated, Any, Self

from fastapi import Path
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    model_validator,
)

from keygen.generator import MAX_K
from newsbase.errors import InputError
from newsbase.text.urls import clean_url
from newsrec.data.attributes import check_names
from newsrec.data.context import MAX_VALUES
from newsrec.data.records import to_milliseconds
from newsrec.data.schema import MAX_ID, MAX_TITLE
from newsrec.recommend.query import TRENDING_HOURS
from newsrec.recommend.rules import Rule
from newsrec.signals.readership import MOST_HOURS
from serve.http.cursors import LONGEST_CURSOR
from serve.list_ids import PLACEMENT_BYTES
from serve.settings import ServeSettings

MAX_BODY = 2 << 20
MAX_SITE_BODY = 64 << 10
MAX_LIST = 1_000
MAX_SITE_LIST = 100
"""The most ids in a history, and the most events of a request, from the site key."""
MAX_TITLES = 256
MAX_EXPLAINED = 20
CLOCK_SKEW = 300_000
"""Milliseconds by which a sender's clock may be ahead."""

# Logs separate ids by spaces, and PostgreSQL cannot hold NUL.
ID = r"^[^\s\x00-\x1f]+$"
TEXT = r"^[^\x00]*$"
Id = Annotated[str, StringConstraints(max_length=200, pattern=ID)]
ArticleId = Annotated[str, StringConstraints(max_length=MAX_ID, pattern=ID)]
Ids = Annotated[list[ArticleId], Field(max_length=MAX_LIST)]
IdInPath = Annotated[str, Path(max_length=MAX_ID, pattern=ID)]
Title = Annotated[str, StringConstraints(max_length=MAX_TITLE, pattern=TEXT)]
Text = Annotated[str, StringConstraints(max_length=10_000, pattern=TEXT)]
Topic = Annotated[str, StringConstraints(max_length=200, pattern=TEXT)]
Topics = Annotated[list[Topic], Field(max_length=MAX_LIST)]
Whole = Annotated[int, Field(gt=-(2**63), lt=2**63)]
Attributes = Annotated[
    dict[Topic, bool | Whole | float | Title | Topics | None], Field(max_length=100)
]


def time_of(time: datetime, zone: tzinfo, item: str, may_be_future: bool = False) -> int:
    """Return a time of a request in milliseconds. `item` names its owner in a refusal."""
    if not 1970 < time.year < 9000:
        raise InputError(f"{item}: the time {time.isoformat()} is before 1971 or too far ahead.")
    found = to_milliseconds(time if time.tzinfo else time.replace(tzinfo=zone))
    if not may_be_future and found > to_milliseconds(None) + CLOCK_SKEW:
        zoneless = "" if time.tzinfo else f" It names no zone, and was read as {zone} (--timezone)."
        raise InputError(f"{item}: the time {time.isoformat()} is in the future.{zoneless}")
    return found


def cleaned(ids: list[str], settings: ServeSettings) -> list[str]:
    return list(map(clean_url, ids)) if settings.clean_urls else ids


class Message(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
    )


class Placed(Message):
    placement: Topic | None = None
    """The name of the box on the page."""
    context: dict[Topic, Topic | bool] | None = Field(None, max_length=MAX_VALUES)
    """Named values, such as the device."""


class Named(Placed):
    """Names the reader by `user` or `token`, or leaves them anonymous."""

    user: Id | None = None
    """A reader's id."""
    token: Annotated[str, StringConstraints(max_length=2_000, pattern=r"^[!-~]+$")] | None = None
    """A signed id, which is the only way for the site key to name a reader."""

    @model_validator(mode="after")
    def _named_once(self) -> Self:
        if self.user is not None and self.token is not None:
            raise ValueError("give user or token, not both")
        return self


class Reader(Named):
    history: Ids | None = None
    """Article ids, oldest first. Beside a named reader: clicks that may not have arrived yet."""

    @model_validator(mode="after")
    def _fits_an_id(self) -> Self:
        if self.placement and len(self.placement.encode()) > PLACEMENT_BYTES:
            raise ValueError(f"a list's placement has at most {PLACEMENT_BYTES} bytes")
        return self


class ScoreRequest(Reader):
    candidates: Ids


class RecommendRequest(Reader):
    k: int = Field(10, ge=1, le=100)
    topics: Topics | None = None
    """Recommend only articles of these topics."""
    exclude_topics: Topics = Field(default_factory=list)
    per_topic: int | None = Field(None, ge=1)
    max_age_hours: float | None = Field(None, gt=0, le=1e6)
    blocked: Ids = Field(default_factory=list)
    where: dict[Topic, Any] | None = Field(None, examples=[{"paywall": {"not": True}}])
    """Conditions that must all hold: a value, a list of values, or `not`, `min` and `max`."""
    after: Annotated[str, StringConstraints(max_length=LONGEST_CURSOR)] | None = None
    """The `next` of the page before."""
    explain: bool = False

    @model_validator(mode="after")
    def _few_explained(self) -> Self:
        if self.explain and self.k > MAX_EXPLAINED:
            raise ValueError(f"with explain, k is at most {MAX_EXPLAINED}")
        return self


class SimilarRequest(RecommendRequest):
    article: ArticleId
    """The article under which the list stands."""


class TrendingRequest(RecommendRequest):
    hours: float = Field(TRENDING_HOURS, gt=0, le=MOST_HOURS)
    """The period whose readers count."""


class PostedRule(Rule):
    """One of `pin`, `boost` and `block`, for either `articles` or a `where`."""

    articles: Ids | None = None
    where: dict[Topic, Any] | None = None
    placement: Topic | None = None


class PostedArticle(Message):
    """A field that is left out keeps its value, and null clears it."""

    id: ArticleId
    title: Title | None = None
    """A new article needs one."""
    topic: Topic | None = None
    subtopic: Topic | None = None
    abstract: Text | None = None
    url: Text | None = None
    image: Text | None = None
    tags: Topics | None = None
    attributes: Annotated[Attributes | None, AfterValidator(check_names)] = None
    """They replace all earlier ones."""
    published: datetime | None = None
    """A future time is an embargo."""
    expires: datetime | None = None
    """From then on it is neither scored nor recommended."""


class ArticlesRequest(Message):
    articles: list[PostedArticle] = Field(max_length=MAX_LIST)


class PostedEvent(Named):
    id: Id
    """Names the impression. A reader's events with one id merge. A list's id credits that list."""
    time: datetime | None = None
    shown: Ids = Field(default_factory=list)
    clicked: Ids = Field(default_factory=list)
    """Without `shown`, these are page views."""
    dismissed: Ids = Field(default_factory=list)
    """Articles that are not to be recommended to this reader again."""
    history: Ids | None = None
    """For an anonymous reader: what they read just before, such as the page's own article."""

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if not (self.shown or self.clicked or self.dismissed):
            raise ValueError("give shown, clicked or dismissed")
        is_named = self.user is not None or self.token is not None
        if self.dismissed and not is_named:
            raise ValueError("dismissed needs a user")
        if self.history is not None and is_named:
            raise ValueError("history is only for an anonymous reader")
        return self


class EventsRequest(Message):
    events: list[PostedEvent] = Field(max_length=MAX_LIST)


class TitlesRequest(Message):
    titles: list[Title] = Field(max_length=MAX_TITLES)


class KeywordsRequest(TitlesRequest):
    k: int | None = Field(None, ge=1, le=MAX_K)
    """The most keywords per title. By default the model decides."""
    abstracts: list[Text | None] | None = Field(None, max_length=MAX_TITLES)
    """One for each title, or null for a title that has none."""

    @model_validator(mode="after")
    def _one_each(self) -> Self:
        if self.abstracts is not None and len(self.abstracts) != len(self.titles):
            raise ValueError("there must be as many abstracts as titles")
        return self


class DeployRequest(Message):
    model: Annotated[str, StringConstraints(min_length=1, max_length=4096, pattern=TEXT)]
    """A model folder that the server can read, `store:VERSION` or `popular`."""
    share: float | None = Field(None, gt=0, lt=1)
    """The share of readers on whom to test it, as a challenger."""
    replacing: Id | None = None
    """The version that must be serving now."""


class RollbackRequest(Message):
    undo: int | None = Field(None, ge=0, lt=2**63)
    """What `GET /rollback` answered. With it, a repeated request rolls back only once."""
