"""The settings that every keyword model has."""

from typing import Self

from pydantic import Field

from newsbase.settings import TrainSettings


class KeywordSettings(TrainSettings):
    valid_share: float = Field(0.05, gt=0, lt=1)
    """The share of titles that validates, unless a separate corpus does."""
    valid_titles: int = Field(10_000, ge=1)
    """On a large corpus, the share shrinks to about this many titles."""
    fit_titles: int = Field(500_000, ge=1)
    """Vocabularies, IDF and indexes come from about this many titles: the latest, or a sample."""
    max_keywords: int = Field(10, ge=1, le=50)
    least_share: float = Field(0.0, ge=0, le=1)
    """A model whose scores are only weights gives those with this share of the title's best."""
    absent_boost: float = Field(1.0, gt=0)
    """Above 1, a keyword that the title lacks is given at a lower probability than others."""

    @property
    def fine_tunes(self) -> bool:
        """If so, training reads only `fit_titles` titles, and ends with a pass over the latest."""
        return False

    def adapted(self, titles: int, keywords: int | None) -> Self:
        """Return the settings for a corpus of this size, where the user has left them open.

        `keywords` counts the distinct ones. It is None if the encoder is already decided.
        """
        return self

    def validation_share(self, titles: int) -> float:
        return min(self.valid_share, self.valid_titles / max(titles, 1))
