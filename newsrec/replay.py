"""Giving each impression of a log the live signals of its moment, one hour at a time.

A window needs only its own impressions and the counts at its start, so windows can be worked on
in parallel. `Replay.run` shows the steps in one process; the pipeline runs them on Ray Data.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from newsbase.ragged import Ragged, distinct
from newsrec.live import HOUR, Counts, Events, signals
from newsrec.schema import milliseconds

Tally = tuple[int, np.ndarray, Counts]
"""A window's number, the articles that it asks about, and the counts of its own events."""


def with_signals(
    impressions: pa.Table,
    published: np.ndarray,
    counts: Counts,
    recent: Events | None = None,
    delay: int = 0,
) -> pa.Table:
    """Add the column `signals`: for each candidate in turn, one number per signal."""
    shown = Ragged.from_arrow(impressions["candidates"])
    times = milliseconds(impressions["time"])[shown.owner]
    values = signals(shown.values, times, published[shown.values], counts, recent, delay)
    return impressions.append_column("signals", shown.like(values).to_arrow())


@dataclass(frozen=True)
class Replay:
    published: np.ndarray
    delay: int
    """In milliseconds."""
    feedback_share: float = 1.0
    since: int = 0
    """Earlier impressions are only feedback."""

    def assign(self, impressions: pa.Table) -> pa.Table:
        """Add the column `window`.

        An impression is feedback in the hour of its time, and is scored in the hour of its time
        less the delay. Where those differ it appears in both.
        """
        times = milliseconds(impressions["time"])
        happens, scored = times // HOUR, (times - self.delay) // HOUR
        both = np.flatnonzero(happens != scored)
        rows = impressions.take(np.concatenate([np.arange(len(times)), both]))
        return rows.append_column("window", pa.array(np.concatenate([scored, happens[both]])))

    def _split(self, window: pa.Table) -> tuple[int, pa.Table, Events]:
        window = window.sort_by("position")  # so that sums round the same way every time
        number, times = window["window"][0].as_py(), milliseconds(window["time"])
        feedback = times // HOUR == number
        if self.feedback_share < 1:
            feedback &= pl.Series(window["id"]).hash().to_numpy() / 2**64 < self.feedback_share
        scored = window.filter(((times - self.delay) // HOUR == number) & (times >= self.since))
        return number, scored.drop_columns("window"), Events.of(window.filter(feedback))

    def tally(self, window: pa.Table) -> Tally:
        number, scored, events = self._split(window)
        asked = distinct(Ragged.from_arrow(scored["candidates"]).values)
        return number, asked, Counts.of(events, (number + 1) * HOUR)

    @staticmethod
    def openings(tallies: Iterable[Tally], counts: Counts) -> Iterator[tuple[int, Counts]]:
        """The counts at each window's start, for its own articles only."""
        for number, asked, own in sorted(tallies, key=lambda tally: tally[0]):
            opening = counts.renumbered(asked, asked)
            # The first window may open before the given counts close; no event lies in between.
            yield number, opening + Counts.empty(number * HOUR)
            counts += own

    def annotate(self, window: pa.Table, opening: Counts) -> pa.Table:
        _, scored, events = self._split(window)
        return with_signals(scored, self.published, opening, events, self.delay)

    def run(self, impressions: pa.Table, counts: Counts) -> pa.Table:
        """`counts` must close at least the delay before the first impression."""
        assigned = self.assign(impressions)
        windows = {
            number: assigned.filter(pc.field("window") == number)
            for number in assigned["window"].unique().to_pylist()
        }
        openings = self.openings(map(self.tally, windows.values()), counts)
        parts = [self.annotate(windows[number], opening) for number, opening in openings]
        return pa.concat_tables(parts).sort_by("position")
