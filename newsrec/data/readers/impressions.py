"""Tables of impressions: a row for each impression, or a row for each article shown."""

import json
import time
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from newsbase.io.tables import Rows, Table
from newsbase.io.tables.values import as_text, is_list
from newsbase.io.times import HOUR, times_in
from newsbase.ragged import Ragged, offsets_of
from newsbase.text.urls import clean_urls
from newsrec.data import schema
from newsrec.data.context import context_text
from newsrec.data.readers.joins import FRAGMENTS, VIEWED, Kind, moment_ids
from newsrec.data.readers.layouts import CLICKS, LISTS, LONG, UNNAMED_CLICKS
from newsrec.data.readers.outcomes import clicks_in
from newsrec.data.readers.pages import Pages, places
from newsrec.data.schema import MISSING

KINDS = {CLICKS.name: Kind.NAMED_CLICK, UNNAMED_CLICKS.name: Kind.CLICK}


def readers_of(rows: Rows) -> pa.Array:
    """Return the readers' ids, with empty text for a row that has none."""
    return rows.ids("user_id", required=False)


def _times(rows: Rows, table: Table) -> pa.Array:
    times = times_in(rows, table, "time")
    if table.header.layout != CLICKS:
        rows.refuse(times.is_null(), "'time' is empty")
    tomorrow = time.time() * 1000 + 24 * HOUR  # a day allows for a wrong time zone
    is_future = schema.milliseconds(times.fill_null(0)) > tomorrow
    rows.refuse(is_future, "the time {} is in the future", times)
    return times


def with_one_article(rows: Rows) -> Rows:
    """Repeat each row that lists several articles, as an event with its items does."""
    if not is_list(rows.columns["article_id"]):
        return rows
    lists = rows.lists("article_id", schema.MAX_CANDIDATES)
    each = rows.take(pc.list_parent_indices(lists).to_numpy())
    return replace(each, columns={**each.columns, "article_id": lists.flatten()})


def article_ids(rows: Rows, required: bool) -> pa.Array:
    """Return the column of articles. A mark like `(not set)` is just an id that is not known."""
    return replace(rows, verbatim=True).ids("article_id", required)


def _shape(lists: pa.Array) -> Ragged:
    lengths = lists.value_lengths().fill_null(0).to_numpy()
    return Ragged(np.empty(lengths.sum(), bool), offsets_of(lengths))


def _context(cells: list[str]) -> str | None:
    """Join a row's placement, device and context. The last is a JSON object, or one value."""
    placement, device, more = cells
    named = json.loads(more) if more.startswith("{") else {"context": more}
    return context_text(placement or None, {"device": device} | named)


def _contexts(rows: Rows) -> pa.Array:
    if not any(name in rows for name in ("placement", "device", "context")):
        return pa.nulls(len(rows), pa.string())
    more = pa.repeat("", len(rows))
    if "context" in rows:
        values = rows.values("context")
        more = pa.array(
            json.dumps(v) if isinstance(v, dict) else as_text(v).strip() for v in values
        )
    cells = rows.ids("placement", required=False), rows.ids("device", required=False), more
    coded = pc.binary_join_element_wise(*cells, "\0").dictionary_encode()
    texts = []
    for number, joined in enumerate(coded.dictionary.to_pylist()):
        try:
            texts.append(_context(joined.split("\0", 2)))
        except ValueError as error:
            rows.refuse(pc.equal(coded.indices, number), f"bad context: {error}".rstrip("."))
    return pa.array(texts, pa.string()).take(coded.indices)


@dataclass(frozen=True)
class ImpressionParser:
    """Turns raw rows into blocks of `schema.IMPRESSIONS`, or else of `joins.FRAGMENTS`.

    It gives a null history where the log supplies none, and only fragments of impressions for a log
    in long form. `histories.assemble` completes both.
    """

    pages: Pages
    gives_fragments: bool
    has_separate_clicks: bool = False
    """Whether clicks come from a table of their own, so that all else shown is no click."""
    users: pa.Array | None = None
    histories: Ragged | None = None
    """The history of each of `users`, from a file of their own, followed by an empty one."""

    @cached_property
    def _labelled_ids(self) -> pa.Array:
        """Every id with `-0`, then every id with `-1`: one look-up finds both row and label."""
        return pa.concat_arrays([pc.binary_join_element_wise(self.pages.ids, n, "-") for n in "01"])

    def _labelled_rows(self, tokens: pa.Array, table: Table) -> np.ndarray:
        """Return each token's place among `_labelled_ids`."""
        if table.header.reading.clean_urls:
            stems = pc.utf8_slice_codeunits(tokens, 0, -2)
            labels = pc.utf8_slice_codeunits(tokens, -2)
            tokens = pc.binary_join_element_wise(clean_urls(stems), labels, "")
        return places(tokens, self._labelled_ids)

    def __call__(self, rows: Rows, table: Table) -> pa.Table:
        parse = self._row_per_impression if table.header.layout == LISTS else self._row_per_article
        rows, columns = parse(rows, table)
        columns |= {"position": rows.positions, "history": self.history(rows)}
        columns["context"] = _contexts(rows)
        wanted = FRAGMENTS if self.gives_fragments else schema.IMPRESSIONS
        return pa.table([columns[name] for name in wanted.names], wanted)

    def _row_per_impression(self, rows: Rows, table: Table) -> tuple[Rows, dict[str, Any]]:
        users, times = readers_of(rows), _times(rows, table)
        as_given = replace(rows, verbatim=True)  # here an id joins nothing, so `NULL` does no harm
        ids = as_given.ids("impression_id") if "impression_id" in rows else moment_ids(users, times)
        candidates, clicked = self._lists(rows, table)
        columns = {"id": ids, "user": users, "time": times, "kind": np.zeros(len(rows), np.int8)}
        return rows, columns | {"candidates": candidates, "clicked": clicked}

    def _outcomes(self, rows: Rows, table: Table) -> tuple[Rows, np.ndarray | None, np.ndarray]:
        """Return the rows that count, whether each is a click if that is known, and its `Kind`."""
        layout, clicked = table.header.layout, clicks_in(rows, table)
        kind = KINDS.get(layout.name, Kind.VIEW)
        if layout != LONG:
            rows = rows if clicked is None else rows.where(clicked)
            clicked = np.ones(len(rows), bool)
        elif clicked is None and self.has_separate_clicks:
            clicked, kind = np.zeros(len(rows), bool), Kind.SHOWN
        elif clicked is not None or "clicked" in rows or "impression_id" in rows:
            kind = Kind.SHOWN
        else:
            clicked = np.ones(len(rows), bool)
        return rows, clicked, np.full(len(rows), kind, np.int8)

    def _row_per_article(self, rows: Rows, table: Table) -> tuple[Rows, dict[str, Any]]:
        """Join the adjacent rows of each list, and leave every other row a fragment of its own."""
        reading = table.header.reading
        rows, clicked, kinds = self._outcomes(with_one_article(rows), table)
        users, times = readers_of(rows), _times(rows, table)
        ids, is_main = rows.ids("impression_id", required=False), table.header.layout == LONG
        is_unnamed = np.asarray(pc.equal(ids, ""))
        if is_main and reading.clicked:
            kinds[is_unnamed & np.asarray(clicked)] = Kind.CLICK
        elif is_main and "impression_id" in rows:
            cause = "'impression_id' is empty. To do without such ids, say --column impression_id="
            rows.refuse(is_unnamed, cause)
        if is_unnamed.any():
            moments = moment_ids(users, times.fill_null(0), "@" if is_main else VIEWED)
            ids = pc.if_else(is_unnamed, moments, ids)
        articles = self.pages.rows(article_ids(rows, not reading.skip_other_pages))
        if reading.skip_other_pages:
            kinds[articles == MISSING] = Kind.OTHER_PAGE
        keys = pl.DataFrame([pl.Series(each) for each in (ids, users, times, kinds)])
        differs = keys.select(pl.any_horizontal(pl.all().ne_missing(pl.all().shift())))
        first = np.flatnonzero(differs.to_series().to_numpy() | (kinds != Kind.SHOWN))
        shown = Ragged(articles, np.append(first, len(rows)))
        labels = shown.like(np.zeros(len(rows), bool) if clicked is None else clicked)
        columns = {"id": ids, "user": users, "time": times, "kind": pa.array(kinds)}
        columns = {name: values.take(first) for name, values in columns.items()}
        columns["candidates"] = shown.to_arrow()
        columns["clicked"] = labels.to_arrow(np.full(len(shown), clicked is not None))
        return rows.take(first), columns

    def history(self, rows: Rows) -> pa.Array:
        if "history" in rows:
            lists = rows.lists("history", schema.MAX_HISTORY)
            return _shape(lists).like(self.pages.rows(lists.flatten())).to_arrow()
        if self.users is None or self.histories is None:
            return pa.nulls(len(rows), schema.IMPRESSIONS.field("history").type)
        found = pc.index_in(readers_of(rows), self.users).fill_null(len(self.users))
        return self.histories.take(found.to_numpy()).to_arrow()

    def _lists(self, rows: Rows, table: Table) -> tuple[pa.Array, pa.Array]:
        lists = rows.lists("candidates", schema.MAX_CANDIDATES)
        tokens, shape = lists.flatten(), _shape(lists)
        rows.refuse(shape.lengths == 0, "the impression has no candidates")
        if "clicked" not in rows:
            return self._marked(rows, table, tokens, shape)
        clicks = rows.lists("clicked", schema.MAX_CANDIDATES)
        named = pa.concat_arrays([tokens, clicks.flatten()])
        named = clean_urls(named) if table.header.reading.clean_urls else named
        codes = named.dictionary_encode().indices.to_numpy()
        owners = np.concatenate([shape.owner, _shape(clicks).owner])
        shown, chosen = np.split(owners << 32 | codes, [len(tokens)])
        strays = _shape(clicks).like(~np.isin(chosen, shown)).sums()
        rows.refuse(strays > 0, "'clicked' must list ids that are among the candidates")
        labels = shape.like(np.isin(shown, chosen)).to_arrow()
        return shape.like(self.pages.rows(tokens)).to_arrow(), labels

    def _marked(
        self, rows: Rows, table: Table, tokens: pa.Array, shape: Ragged
    ) -> tuple[pa.Array, pa.Array]:
        """Parse `N1-0 N2-1` or `N1 N2`. Ids may hold hyphens, so known ids settle doubtful rows."""
        found = self._labelled_rows(tokens, table)
        clicked, labelled = found >= len(self.pages.ids), np.ones(len(rows), bool)
        found = found - clicked * np.int32(len(self.pages.ids))
        if (found == MISSING).any():
            clicked = np.asarray(pc.ends_with(tokens, "-1"))
            marked = clicked | np.asarray(pc.ends_with(tokens, "-0"))
            whole = self.pages.rows(tokens)
            labelled = (shape.like(marked).sums() == shape.lengths) & (
                shape.like(found != MISSING).sums() >= shape.like(whole != MISSING).sums()
            )
            plain = ~labelled[shape.owner]
            stems = self.pages.rows(pc.replace_substring_regex(tokens, "-[^-]*$", ""))
            broken = shape.like(plain & (whole == MISSING) & (stems != MISSING)).sums() > 0
            if broken.any():
                culprits = np.minimum.reduceat(
                    np.where(marked, len(marked) - 1, np.arange(len(marked))), shape.offsets[:-1]
                )
                cause = "the candidate '{}' does not end in the label -0 or -1"
                rows.refuse(broken, cause, tokens.take(culprits))
            found = np.where(plain, whole, found)
            if self.has_separate_clicks:
                clicked, labelled = clicked & ~plain, np.ones(len(rows), bool)
        return shape.like(found).to_arrow(), shape.like(clicked).to_arrow(labelled)
