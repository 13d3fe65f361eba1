"""Requests and answers, with their limits."""

from datetime import datetime, tzinfo
from typing import Annotated, Self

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
Title = Annotated[str, StringConstraints(max_length=MAX_TITLE, pattern=TEXT)]
Topic = Annotated[str, StringConstraints(max_length=200, pattern=TEXT)]
Topics = Annotated[list[Topic], Field(max_length=MAX_LIST)]


def moment(time: datetime | None, zone: tzinfo) -> int:
    """Return a request's time in milliseconds, or now for None."""
    now = to_milliseconds(None)
    if time is None:
        return now
    found = to_milliseconds(time.replace(tzinfo=time.tzinfo or zone)) if time.year > 1970 else 0
    if not 0 < found <= now + CLOCK_SKEW:
        zoneless = "" if time.tzinfo else f" It names no zone, and was read as {zone} (--timezone)."
        when = "in the future" if found else "before 1971"
        raise InputError(f"The time {time.isoformat()} is {when}.{zoneless}")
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
    exclude_topics: Topics = []
    per_topic: int | None = Field(None, ge=1)
    max_age_hours: float | None = Field(None, gt=0, le=1e6)
    blocked: Ids = []
    explain: bool = False

    @model_validator(mode="after")
    def _few_explained(self) -> Self:
        if self.explain and self.k > MAX_EXPLAINED:
            raise ValueError(f"with explain, k is at most {MAX_EXPLAINED}")
        return self


class PostedArticle(Message):
    id: Id
    title: Title
    topic: Topic | None = None
    published: datetime | None = None


class ArticlesRequest(Message):
    articles: list[PostedArticle] = Field(max_length=MAX_LIST)


class PostedEvent(Placed):
    id: Id
    """Names the impression. A reader's events with one id merge."""
    user: Id
    time: datetime | None = None
    shown: Ids = []
    clicked: Ids = []
    """Without `shown`, these are page views."""
    dismissed: Ids = []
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


class Versioned(BaseModel):
    model: str
    """The version that answered."""


class Health(Versioned):
    name: str
    store: bool
    """Whether the store could be reached just now."""
    replica: str
    articles: int | None = None
    """How many articles are recent enough to be recommended."""
    encoded: int | None = None
    """Articles that this replica had to encode itself."""


class Scores(Versioned):
    scores: list[float | None]
    unknown: list[str]
    """Ids, in the history or the candidates, of no known article."""
    degraded: bool
    """The store was needed, for a history or an old article, and could not be reached."""


class Recommendations(Versioned):
    items: list[Recommendation]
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
    pass


class Deleted(BaseModel):
    deleted: str


class PredictedTopics(Versioned):
    topics: list[str]


class KeywordResult(BaseModel):
    keywords: list[Keyword]


class KeywordResults(Versioned):
    results: list[KeywordResult]
