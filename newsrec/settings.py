"""The settings that every recommender has."""

from pydantic import Field

from newsbase.settings import Settings, TrainSettings


class ListRules(Settings):
    """How a list is arranged. `recommend/selection.py` applies these."""

    variety: float = Field(1.0, ge=0, le=100)
    """What an article loses for each place that its interest has beyond its share of the list."""
    fatigue: float = Field(0.5, ge=0, le=100)
    """What an article loses each time the reader ignores it, from the third time on."""
    explore: float = Field(0.02, ge=0, le=1)
    """The share of places that go to articles too new to have evidence."""


class RecSettings(TrainSettings, ListRules):
    history: int = Field(50, ge=1, le=1000)
    """How many of a reader's newest clicks count."""
    negatives: int = Field(4, ge=1, le=1000)
    """K: non-clicks set against each click, from the same impression."""
    valid_share: float = Field(0.1, gt=0, lt=1)
    """The latest share of the impressions that validates, unless separate logs do."""
    live: bool = True
    """Whether events of the evaluated period feed the live signals."""
    feedback_delay: float = Field(60, ge=0, le=86_400)
    """Seconds until an impression and its clicks are known."""
    feedback_share: float = Field(1.0, ge=0, le=1)
    """The share of impressions that give feedback, to try a model on thinner traffic."""
    count_repeats: bool = False
    """Whether every repeat by one reader counts, and a page view counts as a list that was clicked.
    Models of the first release were trained that way."""
    lists: int = Field(2000, ge=0, le=1_000_000)
    """About how many lists to make from the whole catalogue, in validation and evaluation."""

    @property
    def delay(self) -> int:
        """`feedback_delay` in milliseconds."""
        return round(self.feedback_delay * 1000)


PROTOCOL_SETTINGS = (
    *("live", "feedback_delay", "feedback_share", "count_repeats", "lists"),
    *ListRules.model_fields,
)
"""The settings that can change after training."""
