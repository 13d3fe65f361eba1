"""Times as logs write them, into UTC."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from newsbase.errors import InputError
from newsbase.io.tables import HEAD_BYTES, Rows, Table, pieces
from newsbase.reading import Reading

TIME = pa.timestamp("ms", "UTC")
MINUTE = 60_000
"""A minute in milliseconds, the unit of all times."""
HOUR = 60 * MINUTE
NEVER = np.iinfo(np.int64).max
"""Stands for an unknown time, in milliseconds."""
PUBLISHED = "published published_time published_at publish_time publish_date pub_date"
"""The usual names of a column of publication times."""
DATES = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%Y年%m月%d日"]
DATES += ["%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y", "%a, %d %B %Y"]
ORDERED_DATES = {"mdy": ["%m/%d/%Y", "%m-%d-%Y"], "dmy": ["%d/%m/%Y", "%d-%m-%Y"], None: []}
CLOCKS = [" %I:%M:%S %p", "T%H:%M:%S%.f", " %H:%M:%S%.f", "T%H:%M", " %H:%M", " %I:%M %p", ""]
ZONES = ["", "%#z", " UTC", " GMT"]
DIGITS = {8: "%Y%m%d", 14: "%Y%m%d%H%M%S"}
EITHER_ORDER = r"^(\d\d?)[/-](\d\d?)[/-]\d{4}"
EXPECTED = "a time like 2026-01-05T06:00:00Z, or seconds or milliseconds since 1970"
UTC = pl.Datetime("ms", "UTC")


def zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f"Unknown time zone '{name}'. Use a name like Asia/Shanghai.") from None


def _localised(times: pl.Series, timezone: str) -> pl.Series:
    if times.dtype.time_zone is None:  # type: ignore[attr-defined]
        name = zone(timezone).key
        times = times.dt.replace_time_zone(name, ambiguous="earliest", non_existent="null")
    return times.dt.convert_time_zone("UTC").cast(UTC)


def _by_form(texts: pl.Series, form: str, timezone: str) -> pl.Series:
    times = texts.str.to_datetime(form, time_unit="ms", strict=False)
    times = times.set(times.dt.year() < 1000, None)  # a year of two digits
    return _localised(times, "UTC" if form.endswith(("UTC", "GMT")) else timezone)


def _since_1970(texts: pl.Series) -> pl.Series:
    """Read seconds, milli-, micro- or nanoseconds. From 1980 to 2286, the size tells the unit."""
    number = pl.first().str.extract(r"^(\d+(?:\.\d+)?)$").cast(pl.Float64)
    scaled = (number / 1000.0**power for power in (-1, 0, 1, 2))
    plausible = pl.coalesce(pl.when(each.is_between(3.15e11, 1e13)).then(each) for each in scaled)
    return texts.to_frame().select(plausible.round().cast(pl.Int64).cast(UTC)).to_series()


def parse_times(texts: pa.Array, timezone: str = "UTC", date_order: str | None = None) -> pa.Array:
    """Parse texts into UTC times, with null for a text that is no time.

    Each round finds the form of the first text that is still unparsed, and applies it to all.
    """
    coded = texts.dictionary_encode()
    series = pl.Series(coded.dictionary)
    times = pl.Series([None] * len(series), dtype=UTC)
    dates = ORDERED_DATES[date_order] + DATES
    forms = ["".join(parts) for parts in product(dates, CLOCKS, ZONES) if parts[1] or not parts[2]]
    left, failures = series.filter(series != ""), 0
    while len(left) and failures < 10:
        first = left[:1]
        if first[0][:8].isdigit() and len(first[0]) not in DIGITS:
            parsed = _since_1970(series)
        else:
            likely = (
                [DIGITS[len(first[0])]] if first[0].isdigit() and len(first[0]) in DIGITS else forms
            )
            form = next((f for f in likely if _by_form(first, f, "UTC")[0] is not None), None)
            parsed = times if form is None else _by_form(series, form, timezone)
        times = times.fill_null(parsed)
        done = series.filter(times.is_not_null())
        failures += first[0] not in done
        left = left[1:].filter(~left[1:].is_in(done.implode()))
    return times.to_arrow().cast(TIME).take(coded.indices)


def parse_time(text: str, reading: Reading) -> int:
    """Return the time in milliseconds since 1970."""
    times = parse_times(pa.array([text.strip()]), reading.timezone, reading.date_order)
    if times[0].value is None:
        raise InputError(f"'{text}' is not {EXPECTED}.")
    return times[0].value


def period(reading: Reading) -> tuple[int, int]:
    """Return `since` and `until` in milliseconds, as 0 and NEVER if they are not given."""
    since = parse_time(str(reading.since), reading) if reading.since else 0
    until = parse_time(str(reading.until), reading) if reading.until else NEVER
    if since >= until:
        raise InputError("--since must be before --until.")
    return since, until


def date_order_in(rows: Rows, column: str) -> str | None:
    """Return `dmy` or `mdy` if a day above 12 shows the order of dates like 01/02/2026.

    Return `either` if no date shows it, and None if there are no such dates.
    """
    if _is_typed(rows, column):
        return None
    parts = pl.Series(rows.text(column).unique()).str.extract_groups(EITHER_ORDER).struct.unnest()
    first, second = parts.cast(pl.Int8).max().row(0)
    return first and ("dmy" if first > 12 else "mdy" if second > 12 else "either")


def with_date_order(reading: Reading, tables: Sequence[Table], column: str) -> Reading:
    """Return `reading` with the date order that the tables show. One piece might not show it."""
    if reading.date_order is None:
        for piece in pieces([t for t in tables if column in t.header.places], HEAD_BYTES):
            for rows in piece.table.read(piece.part):
                if (order := date_order_in(rows, column)) != "either":
                    return replace(reading, date_order=order)
    return reading


def _is_typed(rows: Rows, column: str) -> bool:
    return isinstance(getattr(rows.columns.get(column), "type", None), pa.TimestampType)


def times_in(rows: Rows, column: str, timezone: str, date_order: str | None) -> pa.Array:
    """Return a column as UTC times. An empty cell is null, and any other non-time is refused."""
    if _is_typed(rows, column):
        stated = pa.array(rows.columns[column])
        times = _localised(pl.Series(stated), timezone).to_arrow().cast(TIME)
    else:
        stated, date_order = rows.optional(column), date_order or date_order_in(rows, column)
        if date_order == "either":
            rows.refuse(
                pc.match_substring_regex(stated, EITHER_ORDER).fill_null(False),
                "in '{}' the day or the month may be first; give --date-order dmy or mdy",
                stated,
            )
        times = parse_times(stated, timezone, date_order)
    cause = f"'{{}}' is not {EXPECTED}"
    if timezone != "UTC":
        cause += f", or does not exist in {timezone}"
    rows.refuse(pc.and_(stated.is_valid(), times.is_null()), cause, stated)
    return times
