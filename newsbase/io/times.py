"""Times as logs write them, into UTC."""

import re
from collections.abc import Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from itertools import product
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from newsbase.errors import InputError
from newsbase.io.tables import Rows, Table, scan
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
COMPACT = r"^(\d{8}|20\d{8}|20\d{10}|\d{14})$"
"""Digits from the year to the day, hour, minute or second. As seconds, 20… is after 2032."""
RESPELLINGS = {
    r"[\s\u202f]+": " ",
    r"^\[?(\d+)/([A-Z]\w\w)/(\d{4}):([^\]]*)\]?$": "$1 $2 $3 $4",  # Apache and nginx
    r"^[A-Z]\w\w (\w{3} \d+ \d{4} [\d:]+) GMT([+-]\d{4}).*": "$1$2",  # JavaScript's Date
    r"^[A-Z]\w\w (\w{3} \d+) ([\d:]+(?: UTC| GMT| [+-]\d{4})?) (\d{4})$": "$1 $3 $2",  # `date`
    r"(\d{4}),? (?:at )?(\d\d?:)": "$1 $2",  # JavaScript's toLocaleString
    r"( [+-]\d{4}) [A-Z+\d-]+( m=.*)?$": "$1",  # Go
    r"([Z\d])\[[\w/+-]+\]$": "$1",  # Java
    r"(:\d\d(?:\.\d+)?) (Z|[+-][\d:]+)$": "$1$2",
    r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)": "$1-$2-${3}T$4:$5:$6",
}
"""What turns the times that programs print into one of the forms above."""
RSS = r"^(\w{3}, )?\d\d? \w{3} \d{4} [\d:]+ (UT|[ECMP][SD]T)$"
NO_TIME = r"^(0000-00-00|0001-01-01|1970-01-01[ T]00:00:00|0$)"
"""What MySQL, Go and ClickHouse write for a missing time."""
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


def _since_1970(numbers: pl.Series) -> pl.Series:
    """Read seconds, milli-, micro- or nanoseconds. From 1980 to 2286, the size tells the unit."""
    scaled = (pl.first().cast(pl.Float64) / 1000.0**power for power in (-1, 0, 1, 2))
    plausible = pl.coalesce(pl.when(each.is_between(3.15e11, 1e13)).then(each) for each in scaled)
    return numbers.to_frame().select(plausible.round().cast(pl.Int64).cast(UTC)).to_series()


def _from_digits(texts: pl.Series, timezone: str) -> pl.Series:
    numbers = texts.str.extract(r"^(\d+(?:\.\d+)?|\d\.\d{12,}[eE]\+\d+)$").cast(pl.Float64)
    compact = _by_form(texts.str.extract(COMPACT).str.pad_end(14, "0"), "%Y%m%d%H%M%S", timezone)
    return compact.fill_null(_since_1970(numbers))


def _by_forms(texts: pl.Series, timezone: str, date_order: str | None) -> pl.Series:
    """Each round finds the form of the first text that is still unparsed, and applies it to all."""
    times = pl.Series([None] * len(texts), dtype=UTC)
    dates = ORDERED_DATES[date_order] + DATES
    forms = ["".join(parts) for parts in product(dates, CLOCKS, ZONES) if parts[1] or not parts[2]]
    left, failures = texts.filter(texts != ""), 0
    while len(left) and failures < 10:
        first = left[:1]
        if re.fullmatch(r"\d+(\.\d+([eE]\+\d+)?)?", first[0]):
            times = times.fill_null(_from_digits(texts, timezone))
        elif form := next((f for f in forms if _by_form(first, f, "UTC")[0] is not None), None):
            times = times.fill_null(_by_form(texts, form, timezone))
        done = texts.filter(times.is_not_null())
        failures += first[0] not in done
        left = left[1:].filter(~left[1:].is_in(done.implode()))
    return times


def _respelt(texts: pl.Series) -> pl.Series:
    for pattern, replacement in RESPELLINGS.items():
        texts = texts.str.replace_all(pattern, replacement)
    in_rss = {}
    for text in texts.filter(texts.str.contains(RSS)):
        with suppress(ValueError):
            in_rss[text] = parsedate_to_datetime(text).isoformat()
    return texts.replace(in_rss)


def parse_times(texts: pa.Array, timezone: str = "UTC", date_order: str | None = None) -> pa.Array:
    """Parse texts into UTC times, with null for a text that is no time."""
    coded = texts.dictionary_encode()
    series = pl.Series(coded.dictionary)
    times = _by_forms(series, timezone, date_order)
    if len(left := times.is_null().arg_true()):
        times.scatter(left, _by_forms(_respelt(series[left]), timezone, date_order))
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


def with_date_order(tables: Sequence[Table], column: str) -> list[Table]:
    """Give the tables that lack a date order the one that they show. One piece might not."""
    unsettled = [t for t in tables if column in t.header and not t.header.reading.date_order]
    orders = (date_order_in(rows, column) for rows in scan(unsettled))
    order = next((each for each in orders if each != "either"), None)
    return [t.with_options(date_order=t.header.reading.date_order or order) for t in tables]


def _is_typed(rows: Rows, column: str) -> bool:
    """Return whether the column holds timestamps, or integers too large to be compact dates."""
    values = rows.columns.get(column)
    if not isinstance(values, pa.Array):
        return False
    if pa.types.is_integer(values.type):
        return (pc.min(values).as_py() or 0) >= 1e15
    return pa.types.is_timestamp(values.type)


def times_in(rows: Rows, table: Table, column: str) -> pa.Array:
    """Return a column as UTC times. An empty cell is null, and any other non-time is refused."""
    if column not in rows:
        return pa.nulls(len(rows), TIME)
    timezone, date_order = table.header.reading.timezone, table.header.reading.date_order
    if _is_typed(rows, column):
        stated = pa.array(rows.columns[column])
        series = pl.Series(stated)
        if series.dtype.is_integer():
            series = _since_1970(series)
        else:
            stated = pc.if_else(pc.equal(stated.cast(pa.int64()), 0), None, stated)
        times = _localised(series, timezone).to_arrow().cast(TIME)
        times = pc.if_else(stated.is_valid(), times, None)
    else:
        stated, date_order = rows.optional(column), date_order or date_order_in(rows, column)
        stated = pc.if_else(pc.match_substring_regex(stated, NO_TIME), None, stated)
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
