"""The results of `pipelines.rec`."""

from pydantic import Field

from pipelines.results.common import OfModel, OnData, Result, Row, Training


class OnLogs(OnData):
    skipped: dict[str, int]
    """How much of the logs was left out, by reason."""
    sampled: bool
    """Whether the logs hold only clicks, so that non-clicks are drawn."""


class Scored(OfModel):
    protocol: str
    """`replay` if the log's earlier events fed the live signals, and otherwise `static`."""
    feedback_delay: float | None = None
    """In a replay, the seconds until an event is known."""
    feedback_share: float | None = None
    """In a replay, the share of impressions that gave feedback."""


class LogSummary(OnLogs):
    """What a prepared log holds."""

    users: int
    """Distinct readers."""
    articles: int
    """Rows of the article table."""
    impressions: int
    """Impressions in the period."""
    earlier_impressions: int
    """Impressions before `since`, which are kept for the live signals."""
    samples: int
    """Candidates, over all impressions."""
    positive_samples: int
    """Clicks."""
    negative_samples: int
    """Non-clicks."""
    empty_histories: int
    """Impressions whose reader had read nothing yet."""
    words_per_title: float
    """The mean, without punctuation."""
    start: str = Field(alias="from")
    """The time of the first impression, in ISO 8601."""
    end: str = Field(alias="to")
    """The time of the last impression, in ISO 8601."""
    topics: dict[str, int]
    """The number of articles of each topic, largest first."""


class Ranking(Result):
    """MIND's metrics, each computed per impression and then averaged."""

    auc: float
    """The share of pairs of a click and a non-click that are in the right order."""
    mrr: float
    """The mean reciprocal rank of all clicks."""
    ndcg5: float = Field(alias="ndcg@5")
    """nDCG of the first 5 places."""
    ndcg10: float = Field(alias="ndcg@10")
    """nDCG of the first 10 places."""


class Counted(Ranking):
    impressions: int
    """How many impressions had both a click and a non-click, and so counted."""


class Validation(Counted):
    shortlist_mrr: float | None = None
    """For a model of signals: the MRR of clicks within their shortlists of the catalogue."""
    combined: float | None = None
    """The mean of that and `auc`, by which such a model's best epoch is chosen."""


class Estimate(Counted):
    intervals: dict[str, list[float]]
    """Each metric's 95% interval, from a bootstrap over readers."""


class Served(Result):
    """How the top ten of the whole catalogue fared, over a sample of returning readers' clicks."""

    hit10: float | None = Field(None, alias="hit@10")
    """The share of clicks whose article was in the reader's top ten at that moment."""
    mrr10: float | None = Field(None, alias="mrr@10")
    """The mean of 1 / its rank there, with 0 for a miss."""
    coverage: float | None = None
    """The share of live articles that were in some list. It grows with the setting `lists`."""
    variety: float | None = None
    """1 less the mean cosine between the headlines of a list."""
    shortlist_recall: float | None = None
    """The share of clicks whose article was in the shortlist that was ranked."""
    newcomers_hit10: float | None = Field(None, alias="newcomers_hit@10")
    """hit@10 for readers without an earlier click. None if the sample has none."""
    clicks: int = 0
    """How many clicks were judged."""
    intervals: dict[str, list[float]]
    """Each figure's 95% interval, from resampling readers."""


class Baseline(Served, Counted):
    """A rival's figures. `intervals` adds the model's `lead_in_hit@10` and `lead_in_auc`."""

    half_life: str | None = None
    """For `most_read`, the half-life of its counts, such as `20m`."""


class Contested(Result):
    catalogue: Served | None
    """The served lists. None with `lists=0`, or if no sampled click could have been a hit."""
    baselines: dict[str, Baseline]
    """`most_read`, and `untrained` if the model has something to learn."""
    remarks: list[str]
    """Every baseline that beats the model, in words, and what the model says about the data."""


class RecTraining(Contested, OnLogs, Training):
    """A trained recommender. Its `catalogue` and `baselines` are from the validation period."""

    validation: Validation | None
    """The metrics of the saved epoch, before any refit. None if there were no logs."""
    protocol: str
    """`replay` if validation's earlier events fed the live signals, and otherwise `static`."""
    continued_from: str | None
    """The version of the model that training started from."""
    refit: bool
    """Whether training ended with a pass over the validation period."""


class Evaluation(Contested, OnLogs, Estimate, Scored):
    """How well a recommender ranks the impressions of a log."""

    random: Ranking
    """What a random order would get."""
    slices: dict[str, dict[str, Estimate]]
    """The metrics by `history` length, by `topic`, and by whether training saw the `articles`."""
    topics_in_top5: float | None
    """Distinct topics among an impression's five best, on average. None without topics."""
    coverage_of_top5: float
    """The share of distinct candidates that reach some impression's five best."""
    topic_f1: dict[str, float] | None
    """The F-score of each predicted topic. None if the model predicts no topics."""
    topic_f1_on: str | None = None
    """Which articles `topic_f1` was measured on."""


class Prediction(OnData, Scored):
    """A file of ranks."""

    impressions: int
    """The number of lines."""
    missing_candidates: int
    """How many candidates are not among the articles, and so rank last."""
    out: str
    """The file's path."""


class Batch(Result):
    """A file with a list for each reader."""

    readers: int
    """The number of rows."""
    short: int
    """How many lists have fewer than `k` articles."""
    at: str
    """The time for which the lists were made."""
    out: str
    """The file's path."""


class Comparison(OnData):
    """Several recommenders, trained and tested on the same logs."""

    models: list[Row]
    """A row per model and protocol: mean metrics, their spread, and a `verdict`."""
    attention: list[Row] | None = None
    """TANR with each of its attentions on or off."""
    topic_weight: list[Row] | None = None
    """TANR with each weight of the topic loss."""
    remarks: list[str]
    """What the models have to say about this data."""
    out: str
    """The path of the HTML report."""


class Transfer(Result):
    """Logs that went into or out of the serving store."""

    articles: int
    """How many articles were written or changed."""
    impressions: int
    """How many impressions were written or changed."""
    skipped: dict[str, int] = Field(default_factory=dict)
    """How much of imported logs was left out, by reason."""


class Retraining(Result):
    """What one round of retraining came to."""

    time: str
    """When it ended."""
    decision: str
    """`deployed`, `testing`, `declined`, `waiting` for an experiment, or `skipped`."""
    reason: str
    """Why, in words."""
    serving: str | None = None
    """The version that was serving."""
    candidate: str | None = None
    """The version that was trained, or is being tested."""
    experiment: int | None = None
    """The number of the experiment that it started."""
    figures: dict[str, Row] | None = None
    """Both models' hit@10 and the candidate's `lead`, at `all` clicks and `unprompted` ones."""
