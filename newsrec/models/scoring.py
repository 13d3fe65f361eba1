"""Calling a model: to encode articles, and to score candidates from their text or their signals."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from newsbase.ragged import Ragged
from newsbase.tensors import tensor, to_device
from newsrec.data.schema import MISSING, reader_keys
from newsrec.models.base import Encodings, Question, RecModel, SignalModel
from newsrec.models.batches import Batch, features_of, recent_history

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
    model: RecModel, articles: Encodings, history: Ragged, candidates: Ragged, users: Any
) -> Ragged:
    """Score the candidates. A missing article is left out of a history, and otherwise gets -inf.

    `users` holds the readers' ids, as an array of NumPy or Arrow.
    """
    known = candidates.values != MISSING
    scores = np.full(len(known), -np.inf, np.float32)
    if not known.any():
        return candidates.like(scores)
    device = next(iter(articles.values())).device
    history, shown = recent_history(history, model.settings.history), candidates.where(known)
    places = shown.like(np.flatnonzero(known))
    keys = reader_keys(np.asarray(users)) if model.knows_readers else None
    for rows in _similar_sizes(shown.lengths, model.candidates_per_call):
        at = places.take(rows)
        readers = None if keys is None else keys[rows]
        batch = Batch.of(history.take(rows), at.like(candidates.values[at.values]), readers)
        scores[at.values] = model.score(articles, to_device(batch, device)).cpu().numpy()
    return candidates.like(scores)


def _masked(scores: torch.Tensor, candidates: Ragged) -> Ragged:
    return candidates.like(np.where(candidates.values == MISSING, -np.inf, scores.cpu().numpy()))


@torch.inference_mode()
def combine(
    model: SignalModel, signals: np.ndarray, candidates: Ragged, question: Question
) -> Ragged:
    """Score the candidates from their signals. A missing article gets -inf."""
    return _masked(model.combine(tensor(signals), question), candidates)


@torch.inference_mode()
def stages(
    model: SignalModel, signals: np.ndarray, candidates: Ragged, question: Question
) -> list[Ragged]:
    """Return the scores without the model's network and then with it, if it has one."""
    device = next(model.parameters(), torch.empty(0)).device
    found = model.stages(to_device(tensor(signals), device), question)
    return [_masked(scores, candidates) for scores in found]
