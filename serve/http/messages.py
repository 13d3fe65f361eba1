"""Requests and answers, with their limits."""

from datetime import datetime, tzinfo
from typing import Annotated, Self

from fastapi import Path
from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from keygen.generator import MAX_K, Keyword
from newsbase.errors import InputError
from newsrec.data.context import MAX_VALUES
from newsrec.data.records import to_milliseconds
from newsrec.data.schema import MAX_TITLE
from newsrec.recommend.recommender import Recommendation

MAX_BODY = 2 << 20
MAX_LIST = 1_000
MAX_TITLES = 256
MAX_EXPLAINED = 20
CLOCK_SKEW = 300_000
"""Milliseconds by which a sender's clock may be ahead."""

# Logs separate ids by spaces, and PostgreSQL cannot hold NUL.
ID = r"^[^\s\x00-\x1f]+$"
TEXT = r"^[^\x00]*$"
Id = Annotated[str, StringConstraints(max_length=200, pattern=ID)]
Ids = Annotated[list[Id], Field(max_length=MAX_LIST)]
IdInPath = Annotated[str, Path(max_length=200, pattern=ID)]
Title = Annotated[str, StringConstraints(max_length=MAX_TITLE, pattern=TEXT)]
Text = Annotated[str, StringConstraints(max_length=10_000, pattern=TEXT)]
Topic = Annotated[str, StringConstraints(max_length=200, pattern=TEXT)]
Topics = Annotated[list[Topic], Field(max_length=MAX_LIST)]


def time_of(time: datetime, zone: tzinfo, item: str, may_be_future: bool = False) -> int:
    """Return a time of a request in milliseconds. `item` names its owner in a refusal."""
    if not 1970 < time.year < 9000:
        raise InputError(f"{item}: the time {time.isoformat()} is before 1971 or too far ahead.")
    found = to_milliseconds(time if time.tzinfo else time.replace(tzinfo=zone))
    if not may_be_future and found > to_milliseconds(None) + CLOCK_SKEW:
        zoneless = "" if time.tzinfo else f" It names no zone, and was read as {zone} (--timezone)."
        raise InputError(f"{item}: the time {time.isoformat()} is in the future.{zoneless}")
    return found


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


class Reader(Placed):
    """Names the reader by a history or an id. With neither, the reader is new."""

    history: Ids | None = None
    """Article ids, oldest first."""
    user: Id | None = None
    """A reader whose history comes from their events."""

    @model_validator(mode="after")
    def _one_of(self) -> Self:
        if self.history is not None and self.user is not None:
            raise ValueError("give history or user, not both")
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
    explain: bool = False

    @model_validator(mode="after")
    def _few_explained(self) -> Self:
        if self.explain and self.k > MAX_EXPLAINED:
            raise ValueError(f"with explain, k is at most {MAX_EXPLAINED}")
        return self


class PostedArticle(Message):
    """A field that is left out keeps its value, and null clears it."""

    id: Id
    title: Title | None = None
    """A new article needs one."""
    topic: Topic | None = None
    subtopic: Topic | None = None
    abstract: Text | None = None
    url: Text | None = None
    image: Text | None = None
    tags: Topics | None = None
    attributes: dict[Topic, bool | int | float | Title | Topics] | None = Field(
        None, max_length=100
    )
    published: datetime | None = None
    """A future time is an embargo."""
    expires: datetime | None = None
    """From then on it is neither scored nor recommended."""


class ArticlesRequest(Message):
    articles: list[PostedArticle] = Field(max_length=MAX_LIST)


class PostedEvent(Placed):
    id: Id
    """Names the impression. A reader's events with one id merge."""
    user: Id
    time: datetime | None = None
    shown: Ids = Field(default_factory=list)
    clicked: Ids = Field(default_factory=list)
    """Without `shown`, these are page views."""
    dismissed: Ids = Field(default_factory=list)
    """Articles that are not to be recommended to this reader again."""

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if not (self.shown or self.clicked or self.dismissed):
            raise ValueError("give shown, clicked or dismissed")
        return self


class EventsRequest(Message):
    events: list[PostedEvent] = Field(max_length=MAX_LIST)


class TitlesRequest(Message):
    titles: list[Title] = Field(max_length=MAX_TITLES)


class KeywordsRequest(TitlesRequest):
    k: int | None = Field(None, ge=1, le=MAX_K)
    """The most keywords per title. By default the model decides."""


class DeployRequest(Message):
    model: Annotated[str, StringConstraints(min_length=1, max_length=4096, pattern=TEXT)]
    """A model folder that the server can read."""


class RollbackRequest(Message):
    undo: int | None = Field(None, ge=0, lt=2**63)
    """What `GET /rollback` answered. With it, a repeated request rolls back only once."""


class Versioned(BaseModel):
    model: str
    """The version that answered."""


class Health(Versioned):
    name: str
    store: bool
    """Whether the store answered just now."""
    replica: str
    articles: int | None = None
    """How many articles are recent enough to be recommended."""
    encoded: int | None = None
    """Articles that this replica had to encode itself."""


class Scores(Versioned):
    scores: list[float | None]
    unknown: list[str]
    """Ids of no known article, and candidates that are deleted, expired or under embargo."""
    degraded: bool
    """The store was needed, for a history or an old article, and could not be reached."""


class Recommendations(Versioned):
    items: list[Recommendation]
    unknown_topics: list[str]
    """Those of the request's topics that no article has."""
    degraded: bool


class Listed(BaseModel):
    id: str
    title: str
    topic: str | None


class Articles(BaseModel):
    articles: list[Listed]


class Stored(BaseModel):
    stored: int


class StoredArticles(Articles, Stored):
    embargoed: list[str]
    """The ids of those whose `published` is still to come."""


class StoredArticle(PostedArticle):
    added: datetime
    """`published`, or else when the article arrived."""


class Dated(BaseModel):
    id: str
    """An article."""
    time: datetime


class StoredImpression(Placed):
    id: str
    time: datetime
    shown: list[str]
    clicks: list[Dated]
    history: list[str] | None
    """What an imported log gave as the history, if the reader's clicks do not explain it."""


class StoredReader(BaseModel):
    id: str
    history: list[str]
    """The clicked articles, oldest first."""
    impressions: list[StoredImpression]
    dismissed: list[Dated]
    erased: datetime | None
    """When the reader was last erased."""


class Deleted(BaseModel):
    deleted: str


class PredictedTopics(Versioned):
    topics: list[str]


class KeywordResult(BaseModel):
    keywords: list[Keyword]


class KeywordResults(Versioned):
    results: list[KeywordResult]
