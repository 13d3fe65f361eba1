"""The settings that every recommender has."""

from pydantic import Field

from newsbase.settings import TrainSettings


class RecSettings(TrainSettings):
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

    @property
    def delay(self) -> int:
        """`feedback_delay` in milliseconds."""
        return round(self.feedback_delay * 1000)


PROTOCOL_SETTINGS = ("live", "feedback_delay", "feedback_share")
"""The settings that can change after training."""
