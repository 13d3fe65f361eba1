"""What a keyword model has to provide."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pyarrow as pa
import torch
from torch import nn

from keygen.data.taxonomy import Taxonomy
from keygen.settings import KeywordSettings


class Proposal(NamedTuple):
    words: Sequence[str]
    """The keyword's folded words."""
    score: float
    features: Any = None
    """What the score was made of, for `KeywordModel.calibrate`."""


class Basis(NamedTuple):
    """What a new model builds on, besides its corpus."""

    taxonomy: Taxonomy | None = None
    previous: "KeywordModel | None" = None
    previous_files: Mapping[str, bytes] = {}


class KeywordModel(nn.Module):
    """A model with parameters also has `examples`, `batch`, and a `forward` that gives the loss."""

    Settings: ClassVar[type[KeywordSettings]] = KeywordSettings
    calibrated: ClassVar[bool] = False
    """Whether scores are probabilities, from which the number of keywords is decided."""
    needs_keywords: ClassVar[bool] = True
    """If not, it can be made from titles alone."""
    reads_words: ClassVar[bool] = True
    """Whether `propose` needs the column `words`."""
    takes_taxonomy: ClassVar[bool] = False
    needs_taxonomy: ClassVar[bool] = False
    can_continue: ClassVar[bool] = False
    taxonomy: Taxonomy | None = None
    """If there is one, the model proposes only its tags."""
    origin: str | None = None
    """Where its pretrained encoder came from."""

    def __init__(self, settings: Any, files: Mapping[str, bytes]) -> None:
        """Build the model from its settings and the files that `fit` returned."""
        super().__init__()
        self.settings = settings

    @classmethod
    def fit(cls, settings: Any, corpus: pa.Table) -> dict[str, bytes]:
        """Learn what needs no gradient loop, such as a vocabulary, as files for the folder."""
        return {}

    @classmethod
    def start(cls, settings: Any, corpus: pa.Table, basis: Basis) -> tuple[Self, dict[str, bytes]]:
        """Return a model that is ready for the training loop, and its files."""
        files = cls.fit(settings, corpus)
        torch.manual_seed(settings.seed)
        return cls(settings, files), files

    def calibrate(self, features: list[Any], scores: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Learn from which proposals for held-out titles were right. Return their new scores."""
        return scores

    def remembered(self, corpus: pa.Table) -> dict[str, bytes]:
        """Return those of `fit`'s files that can be made from more titles without retraining."""
        return {}

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def examples(self, corpus: pa.Table) -> pa.Table:
        """Return one training row for each title."""
        raise NotImplementedError

    def batch(self, examples: pa.Table, rng: np.random.Generator) -> Any:
        raise NotImplementedError

    def propose(self, titles: pa.Table) -> list[list[Proposal]]:
        """Return keywords, best first, for each row of `titles_table`. No title is empty."""
        raise NotImplementedError
