"""The shapes of answers, for the API's docs."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel

from keygen.generator import Keyword
from newsrec.evaluation.ab_test import Verdict
from newsrec.recommend.items import Recommendation
from serve.http.messages import Placed, PostedArticle, PostedRule


class Versioned(BaseModel):
    model: str
    """The version that answered."""


class Serving(Versioned):
    challenger: str | None = None
    """The version that is being tested."""


class Health(Serving):
    name: str
    store: bool
    """Whether the store answered just now."""
    replica: str
    articles: int | None = None
    """How many articles are recent enough to be recommended."""
    encoded: int | None = None
    """Articles that this replica had to encode itself."""


class Scores(Versioned):
    id: str
    """Send it as the `id` of the events of a list that is made from these scores."""
    scores: list[float | None]
    unknown: list[str]
    """Ids of no known article, and candidates that are deleted, expired or under embargo."""
    degraded: bool
    """The store was needed, for a history or an old article, and could not be reached."""


class Recommendations(Versioned):
    id: str
    """Send it as the `id` of the list's events."""
    items: list[Recommendation]
    next: str | None
    """The `after` of the next page, or null at the end."""
    unknown_topics: list[str]
    """Those of the request's topics that no live article has."""
    unknown_fields: list[str]
    """The same of the names in `where`."""
    degraded: bool


class Listed(BaseModel):
    id: str
    title: str
    topic: str | None


class Articles(BaseModel):
    articles: list[Listed]
    embargoed: list[str]
    """The ids of those whose `published` is still to come."""


class FoundArticles(Articles):
    total: int
    """How many articles match."""


class Stored(BaseModel):
    stored: int


class StoredArticles(Articles, Stored):
    pass


class StoredEvents(Stored):
    unknown: list[str]
    """Ids of no known article. They are stored too, except from the site key."""


class NewReader(BaseModel):
    user: str
    token: str


class NamedRule(PostedRule):
    name: str


class StoredRule(NamedRule):
    unknown: list[str]
    """Those of its ids that no article has yet."""


class Rules(BaseModel):
    rules: list[NamedRule]


class FeedState(BaseModel):
    feed: str
    read: datetime | None
    """When this replica last read it without an error."""
    error: str | None
    """Why the last poll failed."""


class Feeds(BaseModel):
    feeds: list[FeedState]


class StoredArticle(PostedArticle):
    added: datetime
    """`published`, or else when the article arrived."""
    tags_are_predicted: bool


class Dated(BaseModel):
    id: str
    """An article."""
    time: datetime


class StoredImpression(Placed):
    id: str
    time: datetime
    shown: list[str]
    clicks: list[Dated]
    model: str | None
    """The version that made the list, if the id is a list's."""
    history: list[str] | None
    """What an imported log gave as the history, if the reader's clicks do not explain it."""


class StoredReader(BaseModel):
    id: str
    history: list[str]
    """The clicked articles, oldest first."""
    impressions: list[StoredImpression]
    dismissed: list[Dated]
    experiments: list[dict[str, Any]]
    """The reader's `arm`, `exposures` and `clicks` in the latest experiments."""
    erased: datetime | None
    """When the reader was last erased."""


class Deleted(BaseModel):
    deleted: str


class PredictedTopics(Versioned):
    topics: list[str | None]
    readable: list[bool]
    """False for a title in a script that the model was not trained on. It gets no topic."""


class KeywordResult(BaseModel):
    keywords: list[Keyword]
    readable: bool
    """False for a title in a script that the model was not trained on. It gets only its words."""


class KeywordResults(Versioned):
    results: list[KeywordResult]


class Rates(BaseModel):
    lists: int
    exposures: int
    clicks: int
    click_rate: float | None
    """Clicks over exposures."""


class StatsRow(Rates):
    hour: datetime | None = None
    model: str | None = None
    """Null for events that lack the id of a list."""
    placement: str | None = None
    interval: tuple[float, float] | None
    """95%, with lists taken as independent."""
    page_views: int


class Arm(Rates, Versioned):
    readers: int


class ExperimentReport(BaseModel):
    id: int
    share: float
    started: datetime
    ended: datetime | None
    outcome: str | None
    control: Arm
    challenger: Arm
    difference: float | None
    """The challenger's click rate less the control's."""
    interval: tuple[float, float] | None
    """95% over all looks, with readers taken as independent."""
    verdict: Verdict
    summary: str


class Stats(BaseModel):
    rows: list[StatsRow]
    total: StatsRow
    experiment: ExperimentReport | None
    """The running one, over all its time."""
