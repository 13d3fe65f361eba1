"""The options that say how to read a user's files and tables."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from newsbase.errors import InputError


@dataclass(frozen=True)
class Reading:
    """How to read the inputs. Each field is also an option of the commands that read files."""

    columns: Mapping[str, str] = field(default_factory=dict)
    """The input's name for each of our columns. An empty name says that it has no such column."""
    encoding: str = "utf-8"
    """The encoding of text files."""
    timezone: str = "UTC"
    """The zone of times that name none."""
    date_order: str | None = None
    """`dmy` or `mdy`, for dates like 01/02/2026."""
    keyword_separator: str | None = None
    """What separates the keywords in one cell. By default, any comma, semicolon or bar."""
    articles: Any = None
    """The articles, as a path or a table, if they are not with the logs."""
    since: str | date | None = None
    """Earlier titles are left out. Earlier impressions feed only histories and live signals."""
    until: str | date | None = None
    """Titles and impressions from this time on are left out."""
    attributes: Sequence[str] = ()
    """Further columns of the articles, which become their attributes."""
    clean_urls: bool = False
    """Whether ids that are URLs lose their tracking parameters and fragments."""

    def __post_init__(self) -> None:
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except LookupError:
            raise InputError(f"Unknown encoding '{self.encoding}'.") from None
        if isinstance(self.attributes, str):
            raise InputError("attributes takes a list, even of one.")
        if self.date_order not in (None, "dmy", "mdy"):
            raise InputError(f"The date order is dmy or mdy, not '{self.date_order}'.")


DEFAULT_READING = Reading()
