"""The options that say how to read a user's files and tables."""

import csv
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

from newsbase.errors import InputError

INPUTS = ("logs", "clicks", "views", "articles", "titles", "taxonomy")
"""The inputs that can have options of their own."""
PER_INPUT = (
    *("path", "columns", "where", "clicked", "encoding", "escapes"),
    *("timezone", "date_order", "keyword_separator", "verbatim"),
)
"""The options that one input can have."""
Conditions = Mapping[str, Any] | Sequence[str] | str
"""A value or a list of values for each column, or texts like `event=click,tap`."""


def conditions(given: Conditions, option: str = "--where") -> dict[str, list[str]]:
    """Return the values of each column, as text."""
    found: dict[str, list[str]] = {}
    if isinstance(given, Mapping):
        for column, values in given.items():
            several = values if isinstance(values, list | tuple | set) else [values]
            found[column] = ["" if value is None else str(value) for value in several]
        return found
    for text in [given] if isinstance(given, str) else given:
        column, equals, values = map(str.strip, str(text).partition("="))
        if not (column and equals):
            raise InputError(f"{option} takes COLUMN=VALUE,VALUE, not '{text}'.")
        listed = next(csv.reader([values], skipinitialspace=True)) or [""]
        found.setdefault(column, []).extend(listed)
    return found


def _check_encoding(encoding: str) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except (LookupError, TypeError):
        raise InputError(f"Unknown encoding '{encoding}'.") from None


@dataclass(frozen=True)
class Reading:
    """How to read the inputs. Each field is also an option of the commands that read files."""

    columns: Mapping[str, str] = field(default_factory=dict)
    """The input's name for each of our columns. An empty name says that it has no such column."""
    encoding: str | Mapping[str, str] = "utf-8"
    """The encoding of text files, or one for each file name or pattern. The first match counts."""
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
    where: Conditions = ()
    """Only rows that have one of the values in each of these columns are read."""
    clicked: Conditions = ()
    """Rows that have one of the values in each of these columns are clicks, and no others are."""
    clicks: Any = None
    """A path or table of the clicks on the impressions, if they are not in the logs."""
    views: Any = None
    """A path or table of page views, which add to histories and popularity."""
    skip_other_pages: bool = False
    """Whether rows about pages that are no articles are expected. They are counted and dropped."""
    last_title: bool = False
    """Whether an id's last title counts even if it is nothing like an earlier one."""
    escapes: str | None = None
    """`backslash` if a backslash in CSV or TSV escapes the next character, or else `none`."""
    verbatim: bool = False
    """Whether cells stay as they are: HTML is not decoded, and marks like `NULL` are text."""
    inputs: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """For any of INPUTS, options of its own, which win over the general ones."""

    def __post_init__(self) -> None:
        named = self.encoding.values() if isinstance(self.encoding, Mapping) else [self.encoding]
        for encoding in named:
            _check_encoding(encoding)
        if isinstance(self.attributes, str):
            raise InputError("attributes takes a list, even of one.")
        if not isinstance(self.columns, Mapping):
            raise InputError("columns takes a mapping, such as {title: headline}.")
        if self.date_order not in (None, "dmy", "mdy"):
            raise InputError(f"The date order is dmy or mdy, not '{self.date_order}'.")
        if self.escapes not in (None, "backslash", "none"):
            raise InputError(f"The escapes are backslash or none, not '{self.escapes}'.")
        conditions(self.where)
        conditions(self.clicked, "--clicked")
        for name, own in self.inputs.items():
            if name not in INPUTS:
                raise InputError(f"There is no input '{name}'. They are: {', '.join(INPUTS)}.")
            if not isinstance(own, Mapping) or own.keys() - set(PER_INPUT):
                raise InputError(f"The input '{name}' can have only: {', '.join(PER_INPUT)}.")
            self.of(name)

    def of(self, name: str) -> "Reading":
        """Return the options of one of INPUTS. Its columns and conditions join the general ones."""
        own = {key: value for key, value in self.inputs.get(name, {}).items() if key != "path"}
        if isinstance(own.get("columns"), Mapping):
            own["columns"] = {**self.columns, **own["columns"]}
        if isinstance(own.get("encoding"), str):
            own["encoding"] = {"*": own["encoding"]}
        own["where"] = conditions(self.where) | conditions(own.get("where", ()))
        return replace(self, inputs={}, **own)

    def of_titles(self) -> "Reading":
        """Return the options of the titles, or else those of the articles, which hold titles."""
        return self.of("titles" if "titles" in self.inputs else "articles")

    def path(self, name: str) -> Any:
        """Return the path or table of `articles`, `clicks` or `views`, or None."""
        given = getattr(self, name)
        return self.inputs.get(name, {}).get("path") if given is None else given


DEFAULT_READING = Reading()
