"""Which rows of a log with a row per article are clicks, and when that has to be asked."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from newsbase.errors import InputError
from newsbase.io.tables import Rows, Table, scan
from newsbase.io.tables.conditions import with_columns, with_stated
from newsbase.io.tables.layout import Header
from newsbase.io.tables.nested import leaves
from newsbase.io.tables.values import NULLS, as_text, texts
from newsbase.reading import conditions
from newsbase.text.words import bare

CLICK = r"(?i)^(0*[1-9]\d*([.,]0+)?|t|true|y|yes)$"
NO_CLICK = r"(?i)^(0+([.,]0+)?|f|false|n|no)$"
STATED, WATCHED = "--clicked ", "watched "
"""How our names start for the columns of --clicked, and for those that may hold outcomes."""
SAMPLE = 5_000

OUTCOME_NAME = re.compile("click|label|event|action|request|rating|feedback|outcome|reward|点击")
SHOWN = (
    r"imp|impr|impress\w*|expos\w+|shown?|displayed|served|seen|inview|viewable|visible|skip\w*"
    r"|dislik\w+|dismiss\w*|ignor\w+|hid(e|den)|scroll\w*|ping|(no|not|non|un) ?(click|read)\w*"
    r"|view item list|session start|曝光|展示|展现|未点击"
)
READ = r"click\w*|clk|tap\w*|select\w*|read|open(ed)?|(page)?view(s|ed)?|pv|liked?|点击|阅读|浏览"
FLAGS = {"0": False, "-1": False, "false": False, "no": False, "1": True, "true": True, "yes": True}


def _meaning(value: str) -> bool | None:
    """Return True for a word like `click`, False for one like `impression`, and else None."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", value).lower().split()
    for pattern, meaning in (SHOWN, False), (READ, True):
        is_name = len(words) <= 4 and len(value) < 40 and "/" not in value
        if is_name and re.search(rf"\b({pattern})\b", " ".join(words)):
            return meaning
    return None


def _flag(value: str) -> bool | None:
    return FLAGS.get(value.lower().removesuffix(".0"))


def _question(table: Table, name: str, values: Sequence[str]) -> InputError:
    click = next((v for v in values if _meaning(v) or _flag(v)), "VALUE")
    listed = ", ".join(repr(value[:30]) for value in values[:6])
    prefix = table.header.layout.prefix
    way = "" if prefix else f"Say which rows are clicks, as in --clicked {name}={click}. "
    return InputError(
        f"{table.file} has no column 'clicked', but '{name}' holds {listed}. {way}"
        f"To keep only some rows, give --where {prefix}{name}={click}. If every row is a click, "
        f"say --column {prefix}clicked="
    )


def _samples(tables: Sequence[Table]) -> dict[str, list[str]]:
    """Return the first distinct values of each column that is not read, or is only filtered by."""
    header = tables[0].header
    ours = {
        header.fields[column].column for column in header.read if not header.fields[column].path
    }
    names = {WATCHED + name: name for name in header.all_names if name and name not in ours}
    found: dict[str, list[str]] = {}
    if rows := next(scan([with_columns(tables[0], names, "")]), None):
        for column, name in names.items():
            for dotted, cells in leaves(name, rows.columns[column][:SAMPLE]).items():
                found[dotted] = [as_text(cell).strip() for cell in cells]
    for name, value in (pair for table in tables for pair in table.header.folders.items()):
        found.setdefault(name, []).append(value)
    read = header.read.values()
    return {name: list(dict.fromkeys(cells)) for name, cells in found.items() if name not in read}


def _asks(name: str, values: list[str], header: Header) -> bool:
    """Return whether a column's first values suggest that some rows are no clicks."""
    filled = [value for value in values if value not in NULLS]
    meanings = list(map(_meaning, filled))
    is_main = not header.layout.prefix  # the user has said what a table of clicks or views holds
    if is_main and OUTCOME_NAME.search(bare(name)):
        return len(values) > 1 or not (filled and (meanings[0] or _flag(filled[0])))
    if filled and all(_flag(value) is not None for value in filled):
        return is_main and "impression_id" not in header and not all(map(_flag, filled))
    known = [meaning for meaning in meanings if meaning is not None]
    is_mixed = len(filled) > 1 and any("click" in value.lower() for value in filled)
    return 2 * len(known) >= len(filled) and (False in known or len(known) > 1 or is_mixed)


def with_clicks_settled(tables: Sequence[Table]) -> list[Table]:
    """Return the tables with the columns of --clicked, or refuse them if they seem to need it.

    A column whose first values all mean a click is watched, since the file may be sorted by it.
    """
    header = tables[0].header
    if stated := conditions(header.reading.clicked, "--clicked"):
        return with_stated(tables, stated, STATED.strip())[0]
    unlabelled = [table for table in tables if "clicked" not in table.header]
    if not unlabelled or "clicked" in header.reading.columns:
        return list(tables)
    header = unlabelled[0].header
    for column, kept in header.conditions.items():
        name, meanings = str(header.fields[column]), set(map(_meaning, kept))
        if False in meanings and "impression_id" not in header:
            raise _question(unlabelled[0], name, kept)
        if meanings != {None} or OUTCOME_NAME.search(bare(name)) or all(map(_flag, kept)):
            return list(tables)
    watched, is_bare = {}, not header.layout.prefix and "impression_id" not in header
    for name, values in _samples(unlabelled).items():
        if _asks(name, values, header):
            raise _question(unlabelled[0], name, values)
        if len(values) == 1 and (_meaning(values[0]) or (_flag(values[0]) and is_bare)):
            watched[WATCHED + name] = name
    return [
        with_columns(t, watched, "") if t.header.all_names == header.all_names else t
        for t in tables
    ]


def clicks_in(rows: Rows, table: Table) -> np.ndarray | None:
    """Return whether each row is a click, or None if the table does not say."""
    if stated := conditions(table.header.reading.clicked):
        return rows.meet({STATED + name: values for name, values in stated.items()})
    for column in [name for name in rows.columns if name.startswith(WATCHED)]:
        values = texts(rows.columns[column]).unique().to_pylist()
        if any(False in (_meaning(value), _flag(value)) for value in values):
            raise _question(table, rows.names[column], values)
    cells = rows.optional("clicked").fill_null("")
    coded = cells.dictionary_encode()
    if coded.dictionary.to_pylist() == [""]:
        return None
    yes, no = (
        np.asarray(pc.match_substring_regex(coded.dictionary, pattern))[coded.indices.to_numpy()]
        for pattern in (CLICK, NO_CLICK)
    )
    name = rows.names.get("clicked", "clicked")
    rows.refuse(
        pc.equal(cells, ""),
        "'clicked' is ''. If a blank is no click, as after a left join, give "
        f"--clicked {name}=1,true",
    )
    rows.refuse(
        ~(yes | no),
        "'clicked' is '{}', and must be 1, 0, true or false. Or name the values that are clicks, "
        f"with --clicked {name}=VALUE",
        cells,
    )
    return yes
