"""What a keyword model has to provide."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pyarrow as pa
import torch
from torch import nn

from keygen.settings import KeywordSettings


class Proposal(NamedTuple):
    words: Sequence[str]
    """The keyword's folded words."""
    score: float


class KeywordModel(nn.Module):
    """A model with parameters also has `examples`, `batch`, and a `forward` that gives the loss."""

    Settings: ClassVar[type[KeywordSettings]] = KeywordSettings
    calibrated: ClassVar[bool] = False
    """Whether scores are probabilities, from which the number of keywords is decided."""

    def __init__(self, settings: Any, files: Mapping[str, bytes]) -> None:
        """Build the model from its settings and the files that `fit` returned."""
        super().__init__()
        self.settings = settings

    @classmethod
    def fit(cls, settings: Any, corpus: pa.Table) -> dict[str, bytes]:
        """Learn what needs no gradient loop, such as a vocabulary, as files for the folder."""
        return {}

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
        """Return keywords, best first, for each row of `title` and `words`. No title is empty."""
        raise NotImplementedError
