"""The settings of the default model."""

from typing import ClassVar, Self

from pydantic import Field

from keygen.settings import KeywordSettings
from newsbase import progress

WARM_UP = 0.04
"""The share of training during which the step size rises."""
REFIT_RATE = 0.4
"""The share of the step size with which the last pass, over the latest titles, starts."""
LEAST_STEPS = 40
MANY_TITLES = 20_000


class HybridSettings(KeywordSettings):
    encoder: str = "auto"
    """`auto`, `words` (no encoder, and no download), a Hugging Face model, or its folder."""
    epochs: int = Field(4, ge=1)
    """Unless it is set, an encoder gets only 2 on more than MANY_TITLES."""
    learning_rate: float = Field(4e-3, gt=0)
    """The ranker's highest step size. It falls to 0 over the epochs."""
    encoder_learning_rate: float = Field(3e-4, gt=0)
    tuned_layers: int = Field(6, ge=0)
    """How many of the encoder's top layers are trained."""
    outputs: int = Field(20_000, ge=1)
    """The most keywords that the classifier has an output for. Rarer ones come from the index."""
    half_life_days: float = Field(120.0, gt=0)
    """A title weighs half as much for being this much older, down to an eighth."""
    fit_titles: int = Field(200_000, ge=1)
    """The index holds about this many titles at most, and the encoder trains on the same."""
    absent_boost: float = Field(1.0, gt=0)
    folds: int = Field(8, ge=2, le=50)
    """A training title gets its candidates from an index without its own fold."""
    hidden_size: int = Field(96, ge=1, le=4096)
    dropout: float = Field(0.3, ge=0, lt=1)

    @property
    def fine_tunes(self) -> bool:
        return self.encoder != "words"

    def adapted(self, titles: int, keywords: int | None) -> Self:
        """A small corpus needs small batches, and a large one few epochs.

        If a large one has more distinct keywords than titles, they are mostly passing names. An
        encoder then adds nothing to the ranker, and takes ten times as long.
        """
        if self.encoder == "auto" and MANY_TITLES < titles < (keywords or 0):
            progress.say("The keywords seldom recur, so no encoder is used.")
            return self.model_copy(update={"encoder": "words"})
        adapted = {"batch_size": min(self.batch_size, max(titles // LEAST_STEPS, 8))}
        if self.fine_tunes and titles > MANY_TITLES:
            adapted["epochs"] = 2
        unset = {key: value for key, value in adapted.items() if key not in self.model_fields_set}
        return self.model_copy(update=unset)

    runs_per_gpu: ClassVar[int] = 1

    def rate(self, epoch: int, done: float, is_refit: bool) -> float:
        if is_refit:
            return self.learning_rate * REFIT_RATE * (1 - done)
        progress = (epoch - 1 + done) / self.epochs
        return super().rate(epoch, done, is_refit) * min(progress / WARM_UP, 1) * (1 - progress)
