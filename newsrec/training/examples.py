"""From impressions to training batches: one row per click, with its non-clicks drawn afresh."""

import numpy as np
import polars as pl
import pyarrow as pa

from newsbase.ragged import Ragged
from newsbase.tensors import tensor
from newsbase.training.batching import TOGETHER
from newsrec.data.schema import MISSING, PLACE_BITS, Outcomes, reader_keys
from newsrec.models.batches import Batch, TrainingBatch, features_of, recent_history


def clicks_first(outcomes: Outcomes, ignored: Ragged) -> tuple[np.ndarray, Ragged]:
    """Return the impression of each click on a known article, and a row for each such click.

    A row holds positions among all candidates: the click's, and then its impression's `ignored`.
    """
    shown = outcomes.candidates
    is_usable = (shown.values != MISSING) & (ignored.lengths > 0)[shown.owner]
    clicks = np.flatnonzero(outcomes.clicked & is_usable)
    owners = shown.owner[clicks]
    others = ignored.take(owners)
    places = np.insert(others.values, others.offsets[:-1], clicks)
    return owners, Ragged(places, others.offsets + np.arange(len(clicks) + 1))


def click_rows(impressions: pa.Table, history_limit: int, with_readers: bool = False) -> pa.Table:
    """Return one row per click, with its history, and the click and non-clicks as candidates.

    `shuffle` is a hash by which to sort the rows into a repeatable random order. An impression's
    clicks stay TOGETHER, so that a batch encodes their history once.
    """
    outcomes = Outcomes.of(impressions)
    shown = outcomes.candidates
    known, index = shown.values != MISSING, shown.like(np.arange(len(shown.values)))
    owner, chosen = clicks_first(outcomes, index.where(known & ~outcomes.clicked))
    clicks = chosen.values[chosen.offsets[:-1]]
    history = recent_history(Ragged.from_arrow(impressions["history"]), history_limit)
    identity = pl.DataFrame(impressions.select(["id", "user", "time"])).hash_rows().to_numpy()
    impression = (identity[owner] >> PLACE_BITS + 1).astype(np.int64)
    columns = {
        "shuffle": impression << PLACE_BITS | shown.place[clicks],
        TOGETHER: impression,
        "history": history.take(owner).to_arrow(),
        "candidates": chosen.like(shown.values[chosen.values]).to_arrow(),
    }
    if with_readers:
        columns["reader"] = reader_keys(impressions["user"].to_pylist())[owner]
    return pa.table(columns)


def draw(candidates: Ragged, negatives: int, rng: np.random.Generator) -> np.ndarray:
    """Return the positions in `candidates.values` of each row's click and K non-clicks.

    They are drawn without replacement; a row with fewer than K repeats some.
    """
    keys = candidates.owner + (candidates.place > 0) * rng.uniform(0.1, 1, len(candidates.values))
    available = candidates.lengths[:, None] - 1
    wanted = np.arange(negatives)
    repeats = rng.integers(available, size=(len(candidates), negatives))
    places = np.pad(1 + np.where(wanted < available, wanted, repeats), [(0, 0), (1, 0)])
    return np.argsort(keys)[candidates.offsets[:-1, None] + places]


def compact(history: Ragged, candidates: Ragged) -> tuple[np.ndarray, Ragged, Ragged]:
    """Return the distinct articles, and both lists as positions among them."""
    together = np.concatenate([history.values, candidates.values])
    articles, index = np.unique(together, return_inverse=True)
    split = len(history.values)
    return articles, history.like(index[:split]), candidates.like(index[split:])


def training_batch(
    rows: pa.Table,
    features: dict[str, Ragged],
    topics: np.ndarray,
    negatives: int,
    rng: np.random.Generator,
) -> TrainingBatch:
    pool = Ragged.from_arrow(rows["candidates"])
    drawn = draw(pool, negatives, rng).reshape(-1)
    candidates = Ragged(pool.values[drawn], np.arange(len(rows) + 1) * (1 + negatives))
    articles, history, candidates = compact(Ragged.from_arrow(rows["history"]), candidates)
    readers = rows["reader"].to_numpy() if "reader" in rows.column_names else None
    return TrainingBatch(
        features_of(features, articles),
        tensor(topics[articles]),
        Batch.of(history, candidates, readers),
    )
