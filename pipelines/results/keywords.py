"""The results of `pipelines.keywords`."""

from pydantic import Field

from pipelines.results.common import OfModel, OnData, Result, Row, Training


class OnCorpus(OnData):
    dropped: dict[str, int]
    """How many rows were left out, by reason."""


class CorpusSummary(OnCorpus):
    """What a prepared corpus holds."""

    rows: int
    """How many rows were read."""
    usable: int
    """How many of them have both a title and keywords."""
    train: int
    """Titles in the training part."""
    test: int
    """Titles in the test part."""
    keywords_per_title: dict[str, int]
    """How many titles have each number of keywords."""


class Validation(Result):
    f1: float
    """The mean over titles."""
    unlisted: float
    """How many of a title's keywords the model does not think of, on average."""
    titles: int
    """How many titles validated."""


class KeywordTraining(OnCorpus, Training):
    """A trained keyword model."""

    validation: Validation | None
    """The metrics of the saved epoch, or None if there were no keywords to validate on."""


class ScoreRange(Result):
    """The ranked keywords, given or not, whose scores are within 0.1 of `about`."""

    about: float
    """0.2, 0.4, 0.6, 0.8 or 1."""
    keywords: int
    """How many there are."""
    score: float
    """Their mean score."""
    right: float
    """The share of them that is right."""


class Evaluation(OnCorpus, OfModel):
    """How well a model's keywords match those of a corpus."""

    titles: int
    """How many titles were judged."""
    f1: float
    """The mean over titles, on whole lower-cased keywords."""
    f1_at_5: float = Field(alias="f1@5")
    """The same for the five best keywords, with precision always divided by 5."""
    precision: float
    """The mean over titles."""
    recall: float
    """The mean over titles."""
    present_recall: float | None
    """The share found of the keywords that occur in their title. None if there are none."""
    absent_recall: float | None
    """The share found of all other keywords. None if there are none."""
    bleu1: float
    """Corpus BLEU over single words."""
    bleu2: float
    """Cumulative corpus BLEU, up to pairs of words."""
    bleu3: float
    """Cumulative corpus BLEU, up to three words."""
    bleu4: float
    """Cumulative corpus BLEU, up to four words."""
    keywords_per_title: float
    """How many keywords the model gave, on average."""
    calibration: list[ScoreRange]
    """How often keywords with each range of scores are right. Empty if scores are only weights."""
    unreadable: int
    """How many titles are in a script that the model was not trained on."""


class Generation(OfModel):
    """A file of keywords."""

    titles: int
    """The number of lines."""
    out: str
    """The file's path."""


class Comparison(OnData):
    """Several keyword models, trained and tested on the same corpora."""

    models: dict[str, dict[str, float | None]]
    """Each model's mean metrics and `training_seconds`."""
    examples: list[Row]
    """The first test titles, each with the reference keywords and every model's."""
    out: str
    """The path of the HTML report."""
