"""Times as logs write them, into UTC."""

from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import polars as pl
import pyarrow as pa

from newsbase.errors import InputError
from newsrec.schema import TIME

ZONELESS = [
    "%m/%d/%Y %I:%M:%S %p",  # MIND's own
    "%Y-%m-%dT%H:%M:%S%.f",
    "%Y-%m-%d %H:%M:%S%.f",
    "%Y-%m-%d %H:%M",
    "%Y-%m-%d",
]
ZONED = ["%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%d %H:%M:%S%.f%#z"]
EXPECTED = "a time like 11/9/2019 1:05:58 PM or 2019-11-09T13:05:58Z"


def zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f"Unknown time zone '{name}'. Use a name like Asia/Shanghai.") from None


def parse_times(texts: pa.Array, timezone: str = "UTC") -> pa.Array:
    """Null where the text is no time. `timezone` interprets those that name no zone."""
    series = pl.Series(texts).str.strip_chars()
    times = pl.Series([None] * len(series), dtype=pl.Datetime("ms", "UTC"))
    for form in ZONELESS + ZONED:
        if not times.null_count():
            break
        parsed = series.str.to_datetime(form, time_unit="ms", strict=False)
        if form in ZONELESS:
            parsed = parsed.dt.replace_time_zone(
                zone(timezone).key, ambiguous="earliest", non_existent="null"
            )
        # A two-digit year parses as the first century.
        parsed = parsed.dt.convert_time_zone("UTC").set(parsed.dt.year() < 1000, None)
        times = times.fill_null(parsed)
    return times.to_arrow().cast(TIME)


def parse_time(text: str, timezone: str = "UTC") -> int:
    """In milliseconds."""
    if (time := parse_times(pa.array([text]), timezone)[0].value) is None:
        raise InputError(f"'{text}' is not {EXPECTED}.")
    return time
