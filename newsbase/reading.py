"""What a user can say about their files."""

import io
import os
from collections.abc import Mapping
from dataclasses import dataclass, field

from newsbase.errors import InputError


@dataclass(frozen=True)
class Reading:
    columns: Mapping[str, str] = field(default_factory=dict)
    """Our name for a column, and the file's. An empty name says that there is no such column."""
    encoding: str = "utf-8"
    timezone: str = "UTC"
    """Of times that name no zone."""
    date_order: str | None = None
    """`dmy` or `mdy`, for dates like 01/02/2026."""
    keyword_separator: str | None = None
    articles: str | os.PathLike[str] | None = None
    """Where the articles are, if not with the logs."""
    since: str | None = None
    """Earlier impressions feed only histories and live signals."""
    until: str | None = None
    """Impressions from this time on are left out."""

    def __post_init__(self) -> None:
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except LookupError:
            raise InputError(f"Unknown encoding '{self.encoding}'.") from None
        if self.date_order not in (None, "dmy", "mdy"):
            raise InputError(f"The date order is dmy or mdy, not '{self.date_order}'.")


USUAL = Reading()
