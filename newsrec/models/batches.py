"""What a model takes: impressions as packed tensors, with each distinct article once."""

from typing import NamedTuple

import numpy as np
from torch import Tensor

from newsbase.ragged import Ragged
from newsbase.tensors import Packed, tensor
from newsrec.data.schema import MISSING


class Batch(NamedTuple):
    """B impressions with C candidates in all. Values are rows of the article encodings."""

    history: Packed
    candidates: Packed
    readers: Tensor | None = None
    """[B]: the `reader_keys`, for a model that `knows_readers`."""

    @staticmethod
    def of(history: Ragged, candidates: Ragged, readers: np.ndarray | None = None) -> "Batch":
        keys = None if readers is None else tensor(readers)
        return Batch(Packed.of(history), Packed.of(candidates), keys)


class TrainingBatch(NamedTuple):
    features: dict[str, Packed]
    """The features of the batch's N distinct articles."""
    topics: Tensor  # [N]
    impressions: Batch
    """One per click, each with 1 + K candidates of which the click is the first."""


def features_of(features: dict[str, Ragged], articles: np.ndarray) -> dict[str, Packed]:
    return {
        name: Packed.of(feature.take(articles), with_distinct=name.endswith("tokens"))
        for name, feature in features.items()
    }


def recent_history(history: Ragged, limit: int) -> Ragged:
    """Keep the newest `limit` clicks on known articles."""
    missing = history.values == MISSING
    return (history.where(~missing) if missing.any() else history).tail(limit)
