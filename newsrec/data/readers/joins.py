"""Joining clicks to the lists that showed them, and counting each visit to a page once."""

from collections.abc import Iterator
from enum import IntEnum

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from newsbase.io.times import HOUR, MINUTE, NEVER, TIME
from newsbase.ragged import with_column
from newsrec.data import schema
from newsrec.data.schema import MISSING, SOURCE_BITS, Outcomes, milliseconds

VISIT = 30 * MINUTE
"""A click belongs to a list of at most this long before, and views this close together are one."""
LATEST_CLICK = 23 * HOUR
"""A click that names its impression belongs to it for this long."""
VIEWED = "@view@"
"""The mark in the id of a click or view from a table of its own, which joins no list by chance."""


class Kind(IntEnum):
    """What a fragment is. All but the first hold one article."""

    SHOWN = 0
    """Part of the impression with its id and reader."""
    NAMED_CLICK = 1
    """A click that names its impression, and perhaps no reader or time."""
    CLICK = 2
    """A click on some earlier list of its reader."""
    VIEW = 3
    REPEATED_VIEW = 4
    OTHER_PAGE = 5
    STRAY_CLICK = 6
    """A named click without an impression, and without the time that would make it a view."""


FRAGMENTS = schema.IMPRESSIONS.append(pa.field("kind", pa.int8()))
DROPPED = {
    "repeated_views": Kind.REPEATED_VIEW,
    "other_pages": Kind.OTHER_PAGE,
    "stray_clicks": Kind.STRAY_CLICK,
}


def moment_ids(users: pa.Array, times: pa.Array, mark: str = "@") -> pa.Array:
    """Return an id for each reader's moment, for rows that name no impression."""
    return pc.binary_join_element_wise(users, times.cast(pa.int64()).cast(pa.string()), mark)


def _by_article(fragments: pa.Table, *coded: str) -> pl.DataFrame:
    """Return a row for each known article of each fragment, with numbers for the `coded` texts."""
    outcomes = Outcomes.of(fragments)
    row = outcomes.candidates.owner
    own = {
        "kind": fragments["kind"].to_numpy(),
        "time": milliseconds(fragments["time"]),
        "source": fragments["position"].to_numpy() >> SOURCE_BITS,
        **{name: schema.codes(fragments[name]) for name in coded},
        "is_known": np.asarray(pl.Series(fragments["user"]) != ""),
    }
    frame = pl.DataFrame({name: values[row] for name, values in own.items()})
    frame = frame.with_columns(
        row=row, article=outcomes.candidates.values, clicked=outcomes.clicked
    )
    return frame.filter(pl.col("article") != MISSING)


def _attached(fragments: pa.Table, matches: pl.DataFrame) -> pa.Table:
    """Make the fragment of each `row` a part of the impression of `row_right`, and no earlier."""
    clicks, lists = matches["row"].to_numpy(), matches["row_right"].to_numpy()
    owner, kinds = np.arange(len(fragments)), fragments["kind"].to_numpy().copy()
    owner[clicks], kinds[clicks] = lists, Kind.SHOWN
    own = fragments["time"].cast(pa.int64())
    times = pc.max_element_wise(own, own.take(owner))
    columns = {name: fragments[name].take(owner) for name in ("id", "user")}
    for name, values in (columns | {"time": times.cast(TIME), "kind": pa.array(kinds)}).items():
        fragments = with_column(fragments, name, values)
    return fragments


def _of_kind(frame: pl.DataFrame, kind: Kind) -> pl.DataFrame:
    return frame.filter(pl.col("kind") == kind)


def join_named_clicks(fragments: pa.Table) -> Iterator[pa.Table]:
    """Attach each NAMED_CLICK to its impression. `fragments` must hold all rows of its ids."""
    fragments = fragments.select(FRAGMENTS.names).sort_by("position").combine_chunks()
    frame = _by_article(fragments, "id", "user")
    pairs = _of_kind(frame, Kind.NAMED_CLICK).join(_of_kind(frame, Kind.SHOWN), ["id", "article"])
    is_timely = pl.col("time") - pl.col("time_right") < LATEST_CLICK
    # Some sites number each reader's impressions from 1, so the same reader's comes first.
    matches = (
        pairs.filter(is_timely | (pl.col("time") == NEVER))
        .sort(pl.col("user") != pl.col("user_right"), "row_right")
        .unique("row", keep="first")
    )
    fragments = _attached(fragments, matches)
    kinds, is_dated = fragments["kind"].to_numpy(), fragments["time"].is_valid().to_numpy()
    left = np.where(is_dated, Kind.VIEW, Kind.STRAY_CLICK)
    kinds = np.where(kinds == Kind.NAMED_CLICK, left, kinds).astype(np.int8)
    fragments = with_column(fragments, "time", fragments["time"].fill_null(0))
    ids = pc.if_else(
        kinds == Kind.VIEW,
        moment_ids(fragments["user"], fragments["time"], VIEWED),
        fragments["id"],
    )
    yield with_column(with_column(fragments, "id", ids), "kind", pa.array(kinds))


def _join_clicks(fragments: pa.Table) -> pa.Table:
    """Attach each CLICK to the list of its own moment, or else to the last one that showed it."""
    frame = _by_article(fragments, "id", "user").sort("time", maintain_order=True)
    clicks, shown = _of_kind(frame, Kind.CLICK), _of_kind(frame, Kind.SHOWN)
    moment = ["source", "user", "id"]
    at_once = clicks.join(shown.unique(moment), moment)
    later = clicks.filter("is_known").join(at_once, "row", "anti", maintain_order="left")
    by = ["source", "user", "article"]
    later = later.join_asof(shown, on="time", by=by, tolerance=VISIT, check_sortedness=False)
    matches = [each.select("row", "row_right").drop_nulls() for each in (at_once, later)]
    return _attached(fragments, pl.concat(matches))


def _repeated_views(fragments: pa.Table) -> np.ndarray:
    """Return the views that follow another of the same page, or are near a click on it."""
    frame = _by_article(fragments, "user")
    frame = frame.filter("is_known", "clicked", pl.col("kind") <= Kind.VIEW)
    frame = frame.sort("user", "article", "time", "kind", "row")
    is_view, page = pl.col("kind") != Kind.SHOWN, pl.col("user") * 2**31 + pl.col("article")

    def is_near(step: int) -> pl.Expr:
        return (page == page.shift(step)) & (pl.col("time").diff(step).abs() <= VISIT)

    repeats = is_view & (is_near(1) | (is_near(-1) & ~is_view.shift(-1)))
    return frame.filter(repeats)["row"].to_numpy()


def reconciled(fragments: pa.Table) -> tuple[pa.Table, dict[str, int]]:
    """Return the fragments with every click counted once, and the counts of those left out.

    `fragments` must hold all rows of its readers. A click that no list showed is a view.
    """
    kinds = fragments["kind"].to_numpy()
    if (kinds == Kind.CLICK).any():
        fragments = _join_clicks(fragments)
    if (kinds := fragments["kind"].to_numpy().copy()).any():
        kinds[_repeated_views(fragments)] = Kind.REPEATED_VIEW
        fragments = fragments.filter(kinds <= Kind.VIEW)
    return fragments, {name: int((kinds == kind).sum()) for name, kind in DROPPED.items()}
