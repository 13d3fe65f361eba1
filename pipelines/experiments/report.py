"""A self-contained HTML page of charts and tables, each table also saved as CSV."""

import csv
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

from jinja2 import Environment

from newsbase.io.location import Location

Records = Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Section:
    name: str
    heading: str
    note: str
    rows: Records
    chart: str
    """The chart as SVG."""

    @property
    def columns(self) -> list[str]:
        """The table's columns. A spread has none of its own, as it is shown beside its mean."""
        return [name for name in self.rows[0] if not name.endswith("_sd")]


def _figure(value: float) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int) or abs(value) >= 10:
        return f"{value:,.0f}"
    return f"{value:.1e}" if 0 < abs(value) < 0.001 else f"{value:.4f}"


def _as_text(value: object) -> object:
    """Quote text that starts like a formula, which a spreadsheet would run."""
    formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if formula else value


def to_csv(rows: Records) -> bytes:
    """Return CSV with the byte-order mark that Excel needs to show Chinese."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [rows[0], *([_as_text(row.get(c)) for c in rows[0]] for row in rows)]
    )
    return text.getvalue().encode("utf-8-sig")


@dataclass
class Report:
    title: str
    generated: bool
    sections: list[Section] = field(default_factory=list)

    def add(self, name: str, heading: str, note: str, rows: Records, chart: str = "") -> None:
        self.sections.append(Section(name, heading, note, rows, chart))

    def save(self, folder: Location) -> Location:
        for section in self.sections:
            (folder / f"{section.name}.csv").write(to_csv(section.rows))
        source = files("pipelines.experiments").joinpath("report.html").read_text("utf-8")
        environment = Environment(autoescape=True)
        environment.filters["figure"] = _figure
        page = environment.from_string(source).render(report=self)
        (folder / "report.html").write(page.encode())
        return folder / "report.html"
