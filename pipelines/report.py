"""A self-contained HTML page of tables, each also saved as CSV."""

import csv
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

from jinja2 import Environment

from newsbase.location import Location

Rows = Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Section:
    name: str
    heading: str
    note: str
    rows: Rows


def _as_text(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if formula else value


def to_csv(rows: Rows) -> bytes:
    """With the byte-order mark that Excel needs to show Chinese."""
    text = io.StringIO()
    csv.writer(text).writerows([rows[0], *(map(_as_text, row.values()) for row in rows)])
    return text.getvalue().encode("utf-8-sig")


@dataclass
class Report:
    title: str
    generated: bool
    sections: list[Section] = field(default_factory=list)

    def table(self, name: str, heading: str, note: str, rows: Rows) -> None:
        self.sections.append(Section(name, heading, note, rows))

    def save(self, folder: Location) -> Location:
        for section in self.sections:
            (folder / f"{section.name}.csv").write(to_csv(section.rows))
        source = files("pipelines").joinpath("report.html").read_text("utf-8")
        page = Environment(autoescape=True).from_string(source).render(report=self)
        (folder / "report.html").write(page.encode())
        return folder / "report.html"
