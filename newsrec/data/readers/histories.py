"""Whole impressions from their fragments, and histories from readers' earlier clicks."""

from collections.abc import Iterator

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from newsbase.errors import InputError
from newsbase.io.times import HOUR, NEVER, TIME
from newsbase.ragged import Ragged, distinct, offsets_of, runs, with_column
from newsrec.data import schema
from newsrec.data.readers.joins import reconciled
from newsrec.data.schema import MISSING, SOURCE_BITS, Outcomes, milliseconds

DERIVED_HISTORY = 1_000
"""A derived history keeps this many of the newest clicks, which is the most a model can use."""
VALUES_PER_BLOCK = 2_000_000
VALUES_PER_ROW = 64
"""A block is cut by the size of its histories, with this much for the rest of each row."""


def _check(impressions: pa.Table, sizes: np.ndarray, spans: np.ndarray) -> None:
    for bad, cause in (
        (
            sizes > schema.MAX_CANDIDATES,
            f"more than the limit of {schema.MAX_CANDIDATES:,} articles",
        ),
        (
            spans > 24 * HOUR,
            "rows over a day apart. If ids are reused, say --column impression_id=",
        ),
    ):
        if bad.any():
            name, user = (impressions[column][int(bad.argmax())] for column in ("id", "user"))
            raise InputError(f"The impression '{name}' of reader '{user}' has {cause}")


def assemble(fragments: pa.Table) -> Iterator[pa.Table]:
    """Join fragments into whole impressions, and derive histories.

    `fragments` must hold all rows of its readers. An impression happens at its earliest row. An
    article that it lists twice counts once, and is clicked if either row says so. A click joins the
    history strictly after its own row's time. The columns `schema.TALLIES` count what was left out.
    """
    fragments, dropped = reconciled(fragments.sort_by("position").combine_chunks())
    if not len(fragments):
        return
    fragments = fragments.select(schema.IMPRESSIONS.names)
    users, times = schema.codes(fragments["user"]), milliseconds(fragments["time"])
    source = fragments["position"].to_numpy() >> SOURCE_BITS
    keys = pl.DataFrame({"source": source, "user": users, "id": schema.codes(fragments["id"])})
    numbered = keys.with_row_index().select(pl.col("index").min().over(keys.columns))
    first, owner = np.unique(numbered.to_series().to_numpy(), return_inverse=True)
    start, end = np.full(len(first), NEVER), np.zeros(len(first), np.int64)
    np.minimum.at(start, owner, times)
    np.maximum.at(end, owner, times)

    outcomes = Outcomes.of(fragments)
    row = outcomes.candidates.owner
    articles = outcomes.candidates.values
    # Unknown articles cannot be told apart, so each of their rows stays.
    key = np.where(articles == MISSING, ~np.arange(len(row)), articles)
    shown = (
        pl.DataFrame({"impression": owner[row], "key": key, "article": articles})
        .with_columns(click=pl.Series(np.where(outcomes.clicked, times[row], NEVER)))
        .group_by("impression", "key", maintain_order=True)
        .agg(pl.col("article").first(), pl.col("click").min())
        .sort("impression", maintain_order=True)
    )
    impression, article, click = (shown[c].to_numpy() for c in ("impression", "article", "click"))
    candidates = Ragged(article, offsets_of(np.bincount(impression, minlength=len(first))))
    whole, clicked = fragments.take(first), click != NEVER
    _check(whole, candidates.lengths, end - start)
    labelled = np.bincount(owner, ~outcomes.labelled) == 0
    columns = {
        "time": pa.array(start, TIME),
        "candidates": candidates.to_arrow(),
        "clicked": candidates.like(clicked).to_arrow(labelled),
    }
    tallies = dropped | {"repeated_rows": len(row) - len(article)}
    columns |= {name: (np.arange(len(first)) == 0) * count for name, count in tallies.items()}
    whole = pa.table(dict(zip(whole.column_names, whole.columns, strict=True)) | columns)

    # One sorted number per click, reader first and then time, makes each history a slice.
    readers = users[first]
    clicked &= np.asarray(pc.not_equal(whole["user"], ""))[impression]
    moments = distinct(np.concatenate([start, click[clicked]]))
    order = readers[impression[clicked]] << 32 | np.searchsorted(moments, click[clicked])
    read = article[clicked][np.argsort(order, kind="stable")]
    order.sort()
    stop = np.searchsorted(order, readers << 32 | np.searchsorted(moments, start))
    lengths = np.minimum(stop - np.searchsorted(order, readers << 32), DERIVED_HISTORY)
    for some in runs(offsets_of(lengths + VALUES_PER_ROW), VALUES_PER_BLOCK):
        block = whole.slice(some[0], len(some))
        derived = Ragged.of_slices(read, stop[some] - lengths[some], lengths[some]).to_arrow()
        history = pc.coalesce(block["history"], derived)
        yield with_column(block, "history", history)
