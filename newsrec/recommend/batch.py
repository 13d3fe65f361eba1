"""One list for each of many readers, as tables."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
import pyarrow as pa

from newsbase.ragged import Ragged, flat
from newsrec.data.records import logged_events
from newsrec.recommend.catalogue import Catalogue
from newsrec.recommend.edition import Edition
from newsrec.recommend.query import Query
from newsrec.signals.changes import Change
from newsrec.signals.memory import REMEMBERED
from newsrec.signals.readers import Entry, Reader

READERS_AT_ONCE = 32
CARD = ("id", "title", "topic", "abstract", "url", "image")
"""The fields of an item, besides its score."""


def readers_in(impressions: pa.Table, catalogue: Catalogue, since: int) -> list[Reader]:
    """Return a record for each reader who has an id and was active since a time.

    The block must have all their impressions, whose articles are the catalogue's rows.
    """
    frame = pl.DataFrame(impressions).filter(pl.col("user") != "").sort("user", "time", "position")
    frame = frame.filter(pl.int_range(pl.len()).reverse().over("user") < REMEMBERED)
    # After a reader's first impression here, their own clicks give the history.
    history = pl.when(pl.col("user").is_first_distinct()).then("history").otherwise([])
    keys = dict(zip(catalogue.ids, catalogue.columns["key"].tolist(), strict=True))
    entries: dict[str, list[Entry]] = {}
    for event in logged_events(frame.with_columns(history).to_arrow(), catalogue.ids):
        entries.setdefault(event.reader, []).append(Entry.of(event, keys))
    active = ((name, own) for name, own in entries.items() if own[-1].time >= since)
    return [Change.of(Reader(name), own, is_whole=True).after for name, own in active]


def lists_for(edition: Edition, query: Query, readers: Sequence[Reader]) -> pa.Table:
    """Return each reader's `user_id`, and the `rows` and `scores` of their list."""
    counts = edition.moment.counts.copy()  # those that Ray shares are read-only
    edition, picks = replace(edition, moment=replace(edition.moment, counts=counts)), []
    for start in range(0, len(readers), READERS_AT_ONCE):
        some = readers[start : start + READERS_AT_ONCE]
        requests = edition.requests(queries := [query] * len(some), some, edition.moment.time)
        picks += [made.picks for made in edition.lists(queries, some, requests)]
    rows = Ragged.from_lists([[pick.row for pick in own] for own in picks], np.int32)
    scores = rows.like(np.array([pick.score for own in picks for pick in own], np.float32))
    names = pa.array([reader.name for reader in readers], pa.string())
    return pa.table({"user_id": names, "rows": rows.to_arrow(), "scores": scores.to_arrow()})


def cards_of(catalogue: Catalogue) -> pa.Table:
    cards = [catalogue.cards[row] for row in range(len(catalogue.ids))]
    return pa.table({n: pa.array([getattr(each, n) for each in cards], pa.string()) for n in CARD})


def with_cards(lists: pa.Table, cards: pa.Table) -> pa.Table:
    """Turn a table of `lists_for` into one of `user_id` and `items`."""
    rows = Ragged.from_arrow(lists["rows"])
    fields = [*map(flat, cards.take(rows.values).columns), flat(lists["scores"]).flatten()]
    items = pa.StructArray.from_arrays(fields, [*CARD, "score"])
    listed = pa.ListArray.from_arrays(rows.offsets.astype(np.int32), items)
    return pa.table({"user_id": lists["user_id"], "items": listed})
