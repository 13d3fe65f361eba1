"""Tables of impressions: a row for each impression, or a row for each article shown."""

import json
import re
import time
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from newsbase.errors import InputError
from newsbase.io.tables import Headerless, Layout, Rows, Table
from newsbase.io.tables.rows import as_text
from newsbase.io.times import HOUR
from newsbase.ragged import Ragged, offsets_of
from newsbase.reading import Reading
from newsbase.text.urls import clean_urls
from newsbase.text.words import bare
from newsrec.data import schema
from newsrec.data.context import context_text
from newsrec.data.readers.dates import MIND, times_of
from newsrec.data.schema import MISSING

SHARED = {
    "impression_id": "impression_id impression",
    "user_id": "user_id user reader_id reader",
    "time": "time impression_time timestamp event_time click_time datetime",
    "history": "history",
    "placement": "placement",
    "device": "device device_type",
    "context": "context",
}
LISTS = Layout(
    "a row per impression",
    SHARED
    | {
        "impression_id": "impression_id id",
        "candidates": "candidates impressions article_ids_inview",
        "clicked": "article_ids_clicked clicked",
    },
    required=("time", "candidates"),
    headerless=(
        Headerless(
            MIND,
            r"([^\t]*\t){2}[^\t]*\d[^\t]*\t",
            ("impression_id", "user_id", "time", "history", "candidates"),
            least=5,
        ),
    ),
)
LONG = Layout(
    "a row per article",
    SHARED | {"article_id": "article_id news_id item_id article", "clicked": "clicked click label"},
    required=("user_id", "time", "article_id"),
    sparse=("user_id",),
)
HISTORIES = Layout(
    "histories",
    {"user_id": SHARED["user_id"], "history": "history article_id_fixed"},
    required=("user_id", "history"),
)
NOBODY = pa.array(["NULL", "null", "\\N", "None", "NaN", "nan"])
CLICK = r"(?i)^(0*[1-9]\d*([.,]0+)?|t|true|y|yes)$"
NO_CLICK = r"(?i)^(0+([.,]0+)?|f|false|n|no)$"


def check_clicks_are_named(table: Table, reading: Reading) -> None:
    """Refuse a log whose rows would all count as clicks although it seems to have outcomes."""
    if table.header.layout != LONG or "clicked" in {*table.header.places, *reading.columns}:
        return
    for name in table.header.unread:
        if re.search("click|label|event|action|request|点击", bare(name)):
            raise InputError(
                f"{table.file} has no column 'clicked', but has '{name}'. Name the column of "
                "clicks with --column clicked=NAME, or say there is none with --column clicked="
            )


def readers_of(rows: Rows) -> pa.Array:
    """Return the readers' ids. Markers such as NULL become empty, or they would share a history."""
    users = rows.ids("user_id", required=False)
    return pc.if_else(pc.is_in(users, NOBODY), "", users)


def _shape(lists: pa.Array) -> Ragged:
    lengths = lists.value_lengths().fill_null(0).to_numpy()
    return Ragged(np.empty(lengths.sum(), bool), offsets_of(lengths))


def _clicks(rows: Rows) -> np.ndarray | None:
    """Return whether each row is a click, or None if the column is blank throughout."""
    texts = rows.text("clicked")
    coded = texts.dictionary_encode()
    if coded.dictionary.to_pylist() == [""]:
        return None
    yes, no = (
        np.asarray(pc.match_substring_regex(coded.dictionary, pattern))[coded.indices.to_numpy()]
        for pattern in (CLICK, NO_CLICK)
    )
    rows.refuse(~(yes | no), "'clicked' is '{}', and must be 1, 0, true or false", texts)
    return yes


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


def _places(tokens: pa.Array, known: pa.Array) -> np.ndarray:
    """Return each token's place among the known ones. As in a column of ids, `12.0` is `12`."""
    found = pc.index_in(tokens, known)
    if (
        found.null_count
        and pc.any(pc.match_substring(tokens.filter(found.is_null()), ".0")).as_py()
    ):
        whole = pc.replace_substring_regex(tokens, r"^(\d+)\.0(-[01])?$", r"\1\2")
        found = pc.coalesce(found, pc.index_in(whole, known))
    return found.fill_null(MISSING).to_numpy()


@dataclass(frozen=True)
class ImpressionParser:
    """Turns raw rows into blocks of `schema.IMPRESSIONS`.

    It gives a null history where the log supplies none, and only fragments of impressions for a log
    in long form. `histories.assemble` completes both.
    """

    article_ids: pa.Array
    reading: Reading
    users: pa.Array | None = None
    histories: Ragged | None = None
    """The history of each of `users`, from a file of their own, followed by an empty one."""

    @cached_property
    def _labelled_ids(self) -> pa.Array:
        """Every id with `-0`, then every id with `-1`: one look-up finds both row and label."""
        return pa.concat_arrays(
            [pc.binary_join_element_wise(self.article_ids, n, "-") for n in "01"]
        )

    def _cleaned(self, ids: pa.Array) -> pa.Array:
        return clean_urls(ids) if self.reading.clean_urls else ids

    def _rows(self, ids: pa.Array) -> np.ndarray:
        return _places(self._cleaned(ids), self.article_ids)

    def _labelled_rows(self, tokens: pa.Array) -> np.ndarray:
        """Return each token's place among `_labelled_ids`."""
        if self.reading.clean_urls:
            stems, labels = (
                pc.utf8_slice_codeunits(tokens, 0, -2),
                pc.utf8_slice_codeunits(tokens, -2),
            )
            tokens = pc.binary_join_element_wise(clean_urls(stems), labels, "")
        return _places(tokens, self._labelled_ids)

    def __call__(self, rows: Rows, table: Table) -> pa.Table:
        times = times_of(rows, table, "time", self.reading)
        rows.refuse(times.is_null(), "'time' is empty")
        tomorrow = time.time() * 1000 + 24 * HOUR  # a day allows for a wrong time zone
        rows.refuse(schema.milliseconds(times) > tomorrow, "the time {} is in the future", times)
        users = readers_of(rows)
        if "impression_id" in rows:
            ids = rows.ids("impression_id")
        else:
            ids = pc.binary_join_element_wise(users, times.cast(pa.int64()).cast(pa.string()), "@")
        if table.header.layout == LISTS:
            first = np.arange(len(rows))
            candidates, clicked = self._lists(rows)
        else:
            keys = pl.DataFrame([pl.Series(each) for each in (ids, users, times)])
            starts = keys.select(pl.any_horizontal(pl.all().ne_missing(pl.all().shift())))
            first = np.flatnonzero(starts.to_series())
            candidates, clicked = self._runs(rows, np.append(first, len(rows)))
            rows = rows.where(starts.to_series().to_numpy())
        ids, users, times = (each.take(first) for each in (ids, users, times))
        columns = [ids, users, times, rows.positions, self.history(rows), candidates, clicked]
        return pa.table([*columns, _contexts(rows)], schema.IMPRESSIONS)

    def history(self, rows: Rows) -> pa.Array:
        if "history" in rows:
            lists = rows.lists("history", schema.MAX_HISTORY)
            return _shape(lists).like(self._rows(lists.flatten())).to_arrow()
        if self.users is None or self.histories is None:
            return pa.nulls(len(rows), schema.IMPRESSIONS.field("history").type)
        found = pc.index_in(readers_of(rows), self.users).fill_null(len(self.users))
        return self.histories.take(found.to_numpy()).to_arrow()

    def _runs(self, rows: Rows, offsets: np.ndarray) -> tuple[pa.Array, pa.Array]:
        """Join adjacent rows. In a log without labels and impression ids, each is a click."""
        shown = Ragged(self._rows(rows.ids("article_id")), offsets)
        clicked = _clicks(rows)
        labelled = clicked is not None or not ("clicked" in rows or "impression_id" in rows)
        clicked = np.ones(len(rows), bool) if clicked is None else clicked
        return shown.to_arrow(), shown.like(clicked).to_arrow(np.full(len(shown), labelled))

    def _lists(self, rows: Rows) -> tuple[pa.Array, pa.Array]:
        lists = rows.lists("candidates", schema.MAX_CANDIDATES)
        tokens, shape = lists.flatten(), _shape(lists)
        rows.refuse(shape.lengths == 0, "the impression has no candidates")
        if "clicked" not in rows:
            return self._marked(rows, tokens, shape)
        clicks = rows.lists("clicked", schema.MAX_CANDIDATES)
        named = self._cleaned(pa.concat_arrays([tokens, clicks.flatten()]))
        codes = named.dictionary_encode().indices.to_numpy()
        owners = np.concatenate([shape.owner, _shape(clicks).owner])
        shown, chosen = np.split(owners << 32 | codes, [len(tokens)])
        strays = _shape(clicks).like(~np.isin(chosen, shown)).sums()
        rows.refuse(strays > 0, "'clicked' must list ids that are among the candidates")
        labels = shape.like(np.isin(shown, chosen)).to_arrow()
        return shape.like(self._rows(tokens)).to_arrow(), labels

    def _marked(self, rows: Rows, tokens: pa.Array, shape: Ragged) -> tuple[pa.Array, pa.Array]:
        """Parse `N1-0 N2-1` or `N1 N2`. Ids may hold hyphens, so known ids settle doubtful rows."""
        found = self._labelled_rows(tokens)
        clicked, labelled = found >= len(self.article_ids), np.ones(len(rows), bool)
        found = found - clicked * np.int32(len(self.article_ids))
        if (found == MISSING).any():
            clicked = np.asarray(pc.ends_with(tokens, "-1"))
            marked = clicked | np.asarray(pc.ends_with(tokens, "-0"))
            whole = self._rows(tokens)
            labelled = (shape.like(marked).sums() == shape.lengths) & (
                shape.like(found != MISSING).sums() >= shape.like(whole != MISSING).sums()
            )
            plain = ~labelled[shape.owner]
            stems = self._rows(pc.replace_substring_regex(tokens, "-[^-]*$", ""))
            broken = shape.like(plain & (whole == MISSING) & (stems != MISSING)).sums() > 0
            if broken.any():
                culprits = np.minimum.reduceat(
                    np.where(marked, len(marked) - 1, np.arange(len(marked))), shape.offsets[:-1]
                )
                cause = "the candidate '{}' does not end in the label -0 or -1"
                rows.refuse(broken, cause, tokens.take(culprits))
            found = np.where(plain, whole, found)
        return shape.like(found).to_arrow(), shape.like(clicked).to_arrow(labelled)
