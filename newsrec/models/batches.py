"""What a model takes: impressions as packed tensors, with each distinct article once."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from torch import Tensor

from newsbase.ragged import Ragged
from newsbase.tensors import Packed, tensor
from newsrec.data.schema import MISSING
from newsrec.signals.definitions import SIGNALS


class Batch(NamedTuple):
    """B impressions with C candidates in all. Values are rows of the article encodings."""

    history: Packed
    candidates: Packed
    signals: Tensor | None = None  # [C, signals]

    @staticmethod
    def of(history: Ragged, candidates: Ragged, signals: np.ndarray | None = None) -> "Batch":
        values = None if signals is None else tensor(signals)
        return Batch(Packed.of(history), Packed.of(candidates), values)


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


def signals_of(rows: pa.Table) -> np.ndarray | None:
    if "signals" not in rows.column_names:
        return None
    return Ragged.from_arrow(rows["signals"]).values.reshape(-1, len(SIGNALS))
