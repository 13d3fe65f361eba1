"""Charts of a report's rows, as SVG. Text stays text, so the browser's fonts draw any script."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

Records = Sequence[Mapping[str, Any]]
COLOUR = "#2b6777"
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def _panels(
    columns: Sequence[str], height: float, draw: Callable[[Axes, str], None], share: bool
) -> str:
    """Draw one panel per column, and return the SVG."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((1.6 + 2.3 * max(len(columns), 2), height), layout="constrained")
        for axes, column in zip(
            figure.subplots(1, len(columns), sharey=share, squeeze=False)[0], columns, strict=True
        ):
            draw(axes, column)
            axes.set_title(column.replace("_", " "))
        figure.savefig(text := io.StringIO(), format="svg", metadata={"Date": None})
    return text.getvalue()[text.getvalue().index("<svg") :]


def _values(rows: Records, column: str) -> np.ndarray:
    return np.array([row.get(column) for row in rows], float)


def bars(rows: Records, label: str, columns: Sequence[str]) -> str:
    def draw(axes: Axes, column: str) -> None:
        axes.barh(-np.arange(len(rows)), _values(rows, column), color=COLOUR)
        axes.set_yticks(-np.arange(len(rows)), [str(row[label]) for row in rows])

    return _panels(columns, 0.8 + 0.22 * len(rows), draw, share=True)


def dots(rows: Records, label: str, columns: Sequence[str]) -> str:
    """Draw close values, whose differences bars would hide. `<column>_sd` adds error bars."""

    def draw(axes: Axes, column: str) -> None:
        places, spread = -np.arange(len(rows)), np.nan_to_num(_values(rows, f"{column}_sd"))
        axes.errorbar(_values(rows, column), places, xerr=spread, fmt="o", color=COLOUR)
        axes.set_yticks(places, [str(row[label]) for row in rows])
        axes.locator_params("x", nbins=4)
        axes.grid(axis="y", color="#eceef2")

    return _panels(columns, 0.9 + 0.22 * len(rows), draw, share=True)


def lines(rows: Records, x: str, columns: Sequence[str]) -> str:
    def draw(axes: Axes, column: str) -> None:
        axes.plot(_values(rows, x), _values(rows, column), "o-", color=COLOUR)
        axes.set_xlabel(x.replace("_", " "))

    return _panels(columns, 2.4, draw, share=False)
