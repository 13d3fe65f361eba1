"""The one scoring path. Validation, evaluation, prediction and serving all end here."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import torch

from newsbase.ragged import Ragged
from newsbase.tensors import to_device
from newsrec.data.schema import MISSING
from newsrec.models.base import Encodings, RecModel
from newsrec.models.batches import Batch, features_of, recent_history, signals_of

ARTICLES_PER_CALL = 1024


@torch.no_grad()
def encode(
    model: RecModel, features: dict[str, Ragged], rows: np.ndarray, device: torch.device
) -> Encodings:
    """Return the encodings of the articles in `rows`, in that order."""
    encodings: Encodings = {}
    for start in range(0, len(rows), ARTICLES_PER_CALL):
        some = rows[start : start + ARTICLES_PER_CALL]
        batch = features_of(features, some)
        for name, part in model.encode(to_device(batch, device)).items():
            if name not in encodings:
                encodings[name] = part.new_empty(len(rows), *part.shape[1:])
            encodings[name][start : start + len(some)] = part
    return encodings


def _similar_sizes(lengths: np.ndarray, candidates: int) -> Iterator[np.ndarray]:
    """Yield batches of impressions within a factor of two in size, so that padding is cheap."""
    sizes = np.frexp(lengths)[1]
    for size in np.unique(sizes[lengths > 0]).tolist():
        rows, step = np.flatnonzero(sizes == size), max(candidates >> max(size, 4), 1)
        for start in range(0, len(rows), step):
            yield rows[start : start + step]


@torch.inference_mode()
def score(
    model: RecModel,
    articles: Encodings,
    history: Ragged,
    candidates: Ragged,
    signals: np.ndarray | None,
) -> Ragged:
    """Score the candidates. A missing article is left out of a history, and otherwise gets -inf."""
    known = candidates.values != MISSING
    scores = np.full(len(known), -np.inf, np.float32)
    if not known.any():
        return candidates.like(scores)
    device = next(iter(articles.values())).device
    history, shown = recent_history(history, model.settings.history), candidates.where(known)
    places = shown.like(np.flatnonzero(known))
    for rows in _similar_sizes(shown.lengths, model.candidates_per_call):
        at = places.take(rows)
        own_signals = None if signals is None else signals[at.values]
        batch = Batch.of(history.take(rows), at.like(candidates.values[at.values]), own_signals)
        scores[at.values] = model.score(articles, to_device(batch, device)).cpu().numpy()
    return candidates.like(scores)


def score_impressions(model: RecModel, articles: Encodings, impressions: pa.Table) -> Ragged:
    history, candidates = (Ragged.from_arrow(impressions[c]) for c in ("history", "candidates"))
    return score(model, articles, history, candidates, signals_of(impressions))
