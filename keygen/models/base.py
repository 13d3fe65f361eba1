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
    """Folded."""
    score: float


class KeywordModel(nn.Module):
    """A model with parameters also has `examples`, `batch`, and a `forward` that gives the loss."""

    Settings: ClassVar[type[KeywordSettings]] = KeywordSettings
    calibrated: ClassVar[bool] = False
    """Whether scores are probabilities, from which the number of keywords is decided."""

    def __init__(self, settings: Any, files: Mapping[str, bytes]) -> None:
        """`files` are those that `fit` returned."""
        super().__init__()
        self.settings = settings

    @classmethod
    def fit(cls, settings: Any, corpus: pa.Table) -> dict[str, bytes]:
        """Learn what needs no gradient loop, such as a vocabulary, as files for the folder."""
        return {}

    def remembered(self, corpus: pa.Table) -> dict[str, bytes]:
        """Those of `fit`'s files that can be made again from more titles, without retraining."""
        return {}

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def examples(self, corpus: pa.Table) -> pa.Table:
        """One training row for each title."""
        raise NotImplementedError

    def batch(self, examples: pa.Table, rng: np.random.Generator) -> Any:
        raise NotImplementedError

    def propose(self, titles: pa.Table) -> list[list[Proposal]]:
        """Keywords for each row of `title` and `words`, best first. No title is empty."""
        raise NotImplementedError
