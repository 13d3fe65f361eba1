"""Titles, topics and keywords as their authors wrote them, without a CMS's or a dump's escapes."""

import html
import html.entities
import re

import pyarrow as pa
import pyarrow.compute as pc

from newsbase.io.tables.base import Table
from newsbase.io.tables.delimited import Delimited
from newsbase.io.tables.rows import Rows

ENTITY = re.compile(r"&(?:amp;)*(#\d+|#[xX][0-9a-fA-F]+|[A-Za-z]\w+);")
"""Without its semicolon, `&copy` in `cut&copy` would count. Some exports escape twice."""
INLINE = re.compile(
    r"<(a|b|i|u|p|em|strong|span|sup|sub|mark|small|cite)(?:\s[^<>]*)?>(.{0,5000}?)</\1>",
    re.I | re.S,
)
BREAK = re.compile(r"<br\s*/?>|(?<=</p>)(?=<p)", re.I)
NO_TEXT = pa.array(["\\N", "(not set)"])
"""The marks of a missing value that are never a title, as `null` or `None` may be."""


def _character(entity: re.Match[str]) -> str:
    name = entity[1]
    is_known = name.startswith("#") or f"{name};" in html.entities.html5
    return (
        html.unescape(f"&{name};").replace("\xa0", " ")
        if is_known and len(name) < 40
        else entity[0]
    )


def without_html(text: str) -> str:
    """Decode entities, and drop pairs of the tags that editors put into a headline."""
    if "<" in text:
        text = BREAK.sub(" ", text)
        for _ in range(3):  # tags may be nested
            text = INLINE.sub(r"\2", text)
    return ENTITY.sub(_character, text).strip() if "&" in text else text.strip()


def as_written(text: str, rows: Rows) -> str:
    return text if rows.verbatim else without_html(text)


def all_as_written(cells: pa.Array, rows: Rows) -> pa.Array:
    marked = pc.match_substring_regex(cells, "[&<]").fill_null(False)
    plain = [as_written(text, rows) for text in cells.filter(marked).to_pylist()]
    return pc.replace_with_mask(cells, marked, pa.array(plain, pa.string())) if plain else cells


def titles_in(rows: Rows, table: Table) -> pa.Array:
    """Return the titles. Backslashes that may be escapes are refused until the user says."""
    titles = rows.text("title")
    if rows.verbatim:
        return titles
    if isinstance(table, Delimited) and table.header.reading.escapes is None:
        rows.refuse(
            pc.match_substring_regex(titles, r"""\\['"\\tn]"""),
            "the title '{}' has a backslash. If that is an escape, give --escapes backslash, and "
            "otherwise --escapes none",
            titles,
        )
    return all_as_written(pc.if_else(pc.is_in(titles, NO_TEXT), "", titles), rows)
