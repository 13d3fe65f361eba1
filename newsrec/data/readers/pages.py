"""Finding the article that an id in a log stands for."""

from dataclasses import dataclass
from functools import cached_property
from urllib.parse import unquote

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from newsbase.text.urls import TRACKING
from newsrec.data.schema import MISSING

PAGE = r"^(?i:https?:)?(?://)?(?i:www\.)?(?P<host>[^/?#]*)(?P<path>/[^?#]*)?\??(?P<query>[^#]*)"
TRACKED = rf"(?i)(^|&)({TRACKING.pattern})(=[^&]*|$)"


def places(tokens: pa.Array, known: pa.Array) -> np.ndarray:
    """Return each token's place among the known ones. As in a column of ids, `12.0` is `12`."""
    found = pc.index_in(tokens, known)
    if (
        found.null_count
        and pc.any(pc.match_substring(tokens.filter(found.is_null()), ".0")).as_py()
    ):
        whole = pc.replace_substring_regex(tokens, r"^(\d+)\.0(-[01])?$", r"\1\2")
        found = pc.coalesce(found, pc.index_in(whole, known))
    return found.fill_null(MISSING).to_numpy()


def _parts(urls: pl.Series) -> pl.DataFrame:
    """Return each URL's host, path and query, in one spelling."""
    parts = urls.str.extract_groups(PAGE).struct.unnest().fill_null("")
    escaped = parts["path"].filter(parts["path"].str.contains("%", literal=True)).unique()
    return parts.with_columns(
        pl.col("query").str.replace_all(TRACKED, "").str.strip_chars("&"),
        pl.col("host").str.to_lowercase(),
        pl.col("path").replace({path: unquote(path) for path in escaped}).str.strip_chars_end("/"),
    )


@dataclass(frozen=True)
class Pages:
    """The articles of a log, by id and by URL."""

    ids: pa.Array
    urls: pa.Array
    """Each article's link, or null."""

    @cached_property
    def _by_address(self) -> pl.DataFrame:
        """The row of each host, path and query. A page can be named without its host, too."""
        links = pl.concat([pl.Series(self.ids), pl.Series(self.urls)])
        rows = pl.Series("row", np.tile(np.arange(len(self.ids), dtype=np.int32), 2))
        is_link = links.str.contains("/", literal=True).fill_null(False)
        known = _parts(links.filter(is_link)).with_columns(rows.filter(is_link))
        known = pl.concat([known, known.with_columns(host=pl.lit(""))]).unique()
        return known.unique(["host", "path", "query"], keep="none")

    def _by_url(self, urls: pa.Array) -> np.ndarray:
        known, wanted = self._by_address, _parts(pl.Series(urls))
        tries = [wanted, wanted.with_columns(query=pl.lit(""))]
        if (known["host"] == "").all():  # the articles have only paths
            tries = [each.with_columns(host=pl.lit("")) for each in tries]
        on = ["host", "path", "query"]
        rows = [each.join(known, on, "left", maintain_order="left")["row"] for each in tries]
        return pl.select(pl.coalesce(*rows, MISSING)).to_series().to_numpy()

    def rows(self, ids: pa.Array) -> np.ndarray:
        """Return each id's row, or MISSING.

        A URL that is no id finds the article whose id or link is the same page. The scheme, `www.`,
        a final slash, the fragment, and a query that no article has make no difference.
        """
        found = places(ids, self.ids)
        if not len(unknown := np.flatnonzero(found == MISSING)) or not len(self._by_address):
            return found
        coded, found = ids.take(unknown).dictionary_encode(), found.copy()
        is_link = np.asarray(pc.match_substring(coded.dictionary, "/"))
        by_url = np.where(is_link, self._by_url(coded.dictionary), MISSING)
        found[unknown] = by_url[coded.indices.to_numpy()]
        return found
