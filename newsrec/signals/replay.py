"""Giving each impression of a log the live signals of its moment, one hour at a time.

A window needs only its own impressions and the counts at its start, so windows can be worked on
in parallel.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa

from newsbase.ragged import Ragged, distinct
from newsbase.runner import Blocks, Runner, boxed
from newsrec.data.schema import HOUR, milliseconds
from newsrec.signals.counts import Counts, Events
from newsrec.signals.definitions import signals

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
    """The steps of a replay, each of which takes one block or one window."""

    published: np.ndarray
    """Each article's time of publication, or NEVER."""
    delay: int
    """The milliseconds until an impression's outcome is known."""
    feedback_share: float = 1.0
    since: int = 0
    """Impressions before this time give feedback, but are not returned."""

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
        """Return the window's number, the articles that it scores, and its events' counts."""
        number, scored, events = self._split(window)
        asked = distinct(Ragged.from_arrow(scored["candidates"]).values)
        return number, asked, Counts.of(events, (number + 1) * HOUR)

    @staticmethod
    def openings(tallies: Iterable[Tally], counts: Counts) -> Iterator[tuple[int, Counts]]:
        """Yield the counts at each window's start, for only the articles that it scores."""
        for number, asked, own in sorted(tallies, key=lambda tally: tally[0]):
            opening = counts.renumbered(asked, asked)
            # The first window may open before the given counts close; no event lies in between.
            yield number, opening + Counts.empty(number * HOUR)
            counts += own

    def annotate(self, window: pa.Table, opening: Counts) -> pa.Table:
        _, scored, events = self._split(window)
        return with_signals(scored, self.published, opening, events, self.delay)

    def run(self, rows: Blocks, counts: Counts, runner: Runner, partitions: int = 1) -> Blocks:
        """Return the impressions from `since` on, each with the signals of its moment.

        `counts` must close at least the delay before the first row. Only counts pass through this
        process: each window is tallied, the tallies are added up in order, and each window is then
        annotated from the counts at its start.
        """
        rows = rows.amend(self.assign)
        tallies = rows.map_groups("window", lambda window: [boxed(self.tally(window))], partitions)
        openings = {
            number: runner.share(opening, reused=False)
            for number, opening in self.openings(tallies.unboxed(), counts)
        }

        def annotate(window: pa.Table) -> list[pa.Table]:
            return [self.annotate(window, openings[window["window"][0].as_py()]())]

        return rows.map_groups("window", annotate, partitions)
