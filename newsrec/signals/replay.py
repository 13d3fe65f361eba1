"""Running a log in time order, as a server would have met it, in windows that run in parallel.

The rows are grouped twice. By reader, each gets its `Memory`. By time, each window's events are
tallied; the tallies add up to the counts with which each window opens. Only those counts pass
through the calling process.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from newsbase.io.times import NEVER
from newsbase.ragged import Ragged, distinct
from newsbase.runner import Blocks, Runner, Shared, boxed
from newsrec.data.logs import Logs
from newsrec.data.schema import article_keys, lots, milliseconds, reader_groups
from newsrec.kernels.compiled import one_blas_thread
from newsrec.kernels.recall import SINCE_CLICKED
from newsrec.scorer import Scorer
from newsrec.settings import RecSettings
from newsrec.signals.counts import SOURCES, Counts, SavedCounts
from newsrec.signals.events import Events
from newsrec.signals.evidence import Requests
from newsrec.signals.memory import Memory, remember, with_memory
from newsrec.signals.sums import TOTAL, DecayedSums

WORK_PER_PART = 7_000_000
"""About the size of a window, and of a group of readers, in candidates."""
CLICK_COST = 40
"""A click takes as much memory as this many candidates."""
Marks = Callable[[pa.Table], np.ndarray]
"""Marks some rows of a block."""


def no_rows(impressions: pa.Table) -> np.ndarray:
    return np.zeros(len(impressions), bool)


@dataclass(frozen=True)
class Window:
    """One stretch of a log."""

    impressions: pa.Table
    """Those to score, in time order, with their memory. The column `listed` marks those that
    are to get a list from the whole catalogue."""
    scorer: Scorer
    _opening: Counts
    """The counts at its start, with its events queued."""

    def counts(self) -> Counts:
        """Return the counts for one pass through the window. They follow the look-ups' times."""
        return self._opening.copy()

    def contenders(self, untrained: Scorer | None) -> dict[str, Scorer]:
        return {"model": self.scorer} | ({"untrained": untrained} if untrained else {})


@dataclass(frozen=True)
class _Steps:
    """The steps of a replay that work on one block or one window."""

    settings: RecSettings
    since: int
    until: int
    """Impressions from this time on give no feedback."""
    listed: Marks
    bounds: np.ndarray
    """The times at which one window ends and the next begins."""

    def with_readers_memory(self, rows: pa.Table) -> pa.Table:
        """Add the columns `feeds` and `listed`, and the memory. It needs all rows of a reader."""
        rows = rows.sort_by([(name, "ascending") for name in ("user", "time", "position")])
        feeds = rows["clicked"].is_valid().to_numpy() & (milliseconds(rows["time"]) < self.until)
        if self.settings.feedback_share < 1:
            feeds &= lots(rows, seed=1) < self.settings.feedback_share
        listed = self.listed(rows)
        rows = with_memory(rows, remember(rows, feeds, listed, self.settings.delay))
        return rows.append_column("feeds", pa.array(feeds)).append_column("listed", [listed])

    def with_window(self, rows: pa.Table) -> pa.Table:
        """Add the column `window`. A row appears twice if it feeds one and is scored in another."""
        happens, scored = self._windows(rows)
        both = np.flatnonzero(happens != scored)
        rows = pa.concat_tables([rows, rows.take(both)])
        return rows.append_column("window", pa.array(np.concatenate([scored, happens[both]])))

    def _windows(self, rows: pa.Table) -> tuple[np.ndarray, np.ndarray]:
        times = milliseconds(rows["time"])
        happens = np.searchsorted(self.bounds, times, "right")
        return happens, np.searchsorted(self.bounds, times - self.settings.delay, "right")

    def scored(self, window: pa.Table) -> pa.Table:
        """Return the impressions that a window scores."""
        is_own = self._windows(window)[1] == _number(window)
        return window.filter(is_own & (milliseconds(window["time"]) >= self.since))

    def events(self, window: pa.Table) -> Events:
        is_own = self._windows(window)[0] == _number(window)
        feedback = window.filter(is_own & window["feeds"].to_numpy())
        return Events.of(feedback, Memory.of(feedback))


def _number(window: pa.Table) -> int:
    return window["window"][0].as_py()


def _in_time_order(rows: pa.Table) -> list[pa.Table]:
    """Box the rows, so that no runner can cut a window in two or join it to another."""
    return [boxed(rows.sort_by([("time", "ascending"), ("position", "ascending")]))]


def _windows_in(block: pa.Table) -> Iterator[pa.Table]:
    return (pickle.loads(value.as_buffer()) for value in block["value"])


def _bounds(logs: Logs, parts: int, *fixed: int) -> np.ndarray:
    """Cut the log into about `parts` windows of equally many rows, and at the fixed times."""
    summary = logs.summary
    size = -(-(summary.counts["impressions"] + summary.counts["earlier"]) // parts)
    earlier = np.linspace(summary.earliest, summary.start, 2 + summary.counts["earlier"] // size)
    cuts = np.flatnonzero(np.diff(summary.per_second.cumsum() // size, prepend=0))
    inner = [earlier[1:-1].astype(np.int64), summary.seconds[cuts] * 1000, np.array(fixed)]
    return distinct(np.concatenate(inner))


@dataclass(frozen=True)
class _Opening:
    """The counts at the start of a window."""

    counts: Shared[Counts]
    """All but `follows`, which has too many pairs to be copied for every window."""
    follows: tuple[Shared[DecayedSums], ...]
    """The parts that add up to that table."""

    def load(self, is_needed: Callable[[DecayedSums], np.ndarray] | None = None) -> Counts:
        counts, parts = self.counts().copy(), [part() for part in self.follows]
        parts = [part.where(is_needed(part)) for part in parts] if is_needed else parts
        counts.tables["follows"] = DecayedSums.joined([counts.tables["follows"], *parts])
        return counts


def _follows_needed(impressions: pa.Table, articles: int) -> Callable[[DecayedSums], np.ndarray]:
    """Mark the pairs that lead to a candidate, or from the last clicks of a reader with a list."""
    targets, sources = np.zeros((2, articles + 2), bool)  # TOTAL and MISSING take the spare places
    targets[TOTAL] = targets[Ragged.from_arrow(impressions["candidates"]).values] = True
    listed = Requests.of(impressions.filter(impressions["listed"]))
    for history in listed.history, listed.memory.extend(listed.history):
        sources[history.tail(SOURCES).values] = True
    return lambda follows: targets[follows.articles] | sources[follows.groups]


@dataclass(frozen=True)
class Replay:
    """A log that is ready to be run, as often as needed."""

    _steps: _Steps
    _windows: Blocks
    _openings: dict[int, _Opening]
    _keys: np.ndarray
    _end: int

    @staticmethod
    def of(
        logs: Logs,
        scorer: Shared[Scorer],
        saved: SavedCounts,
        runner: Runner,
        listed: Marks = no_rows,
        frozen_at: int = NEVER,
        closes_at: int | None = None,
    ) -> "Replay":
        """Prepare a replay.

        Args:
            logs: The log. Its impressions before `since` only give feedback.
            scorer: The model's settings, and the log's articles as it encodes them.
            saved: The counts from training. They take over at their time, if they are richer.
            runner: Where to do the work.
            listed: Marks the impressions that are to get a list from the whole catalogue.
            frozen_at: Nothing counts that was not yet known at this time.
            closes_at: The time of the closing counts. By default it is one delay before the end,
                so that another log may follow at once.
        """
        settings, summary = scorer().settings, logs.summary
        end, keys = closes_at or summary.end - settings.delay, article_keys(logs.articles)
        rows = summary.counts["impressions"] + summary.counts["earlier"]
        work = summary.counts["candidates"] + CLICK_COST * summary.counts["clicks"]
        work = max(work, summary.counts["history_items"])
        work = work * rows // summary.counts["impressions"]
        parts = runner.cores * -(-work // (WORK_PER_PART * runner.cores))
        bounds = _bounds(logs, parts, saved.time, end)
        steps = _Steps(settings, logs.since, frozen_at - settings.delay, listed, bounds)

        def remembered(group: pa.Table) -> list[pa.Table]:
            return [steps.with_window(steps.with_readers_memory(group.drop_columns("group")))]

        by_reader = logs.rows.map_parts(reader_groups, remembered, parts)
        windows = by_reader.map_groups("window", _in_time_order, parts).cache()

        def tally(block: pa.Table) -> Iterator[pa.Table]:
            for window in _windows_in(block):
                scorer().queue(steps.events(window), counts := Counts.empty())
                counts.settle()
                yield boxed((_number(window), counts))

        def apart(counts: Counts) -> tuple[Counts, Shared[DecayedSums]]:
            blank = {"follows": Counts.empty().tables["follows"]}
            follows = runner.share(counts.tables["follows"], reused=False)
            return replace(counts, tables=counts.tables | blank), follows

        tallies = {number: apart(own) for number, own in windows.flat_map(tally).unboxed()}
        counts, openings = Counts.empty(), {}
        follows: list[Shared[DecayedSums]] = []
        for number, start in enumerate([None, *bounds.tolist()]):
            if start == saved.time and saved.replaces(counts.traffic(start)):
                counts, inherited = apart(saved.counts.renumbered(saved.places_in(keys)))
                follows = [inherited]
            openings[number] = _Opening(runner.share(counts, reused=False), tuple(follows))
            if number in tallies:
                own, own_follows = tallies.pop(number)
                counts = counts + own
                follows.append(own_follows)
        return Replay(steps, windows, openings, keys, end)

    def closing(self) -> SavedCounts:
        """Return the counts at the end."""
        number = int(np.searchsorted(self._steps.bounds, self._end, "right"))
        return SavedCounts.of(self._openings[number].load(), self._keys, self._end)

    def map(
        self, function: Callable[[Window], Iterable[pa.Table]], scorer: Shared[Scorer]
    ) -> Blocks:
        """Return the blocks that the function yields for each window, in no fixed order."""
        return self._windows.flat_map(partial(_run, function, scorer, self._steps, self._openings))


def _without_untitled_clicks(impressions: pa.Table, is_titled: np.ndarray) -> pa.Table:
    """Keep articles without a title out of histories, as a server does with ids that it lacks."""
    if is_titled.all():
        return impressions
    is_kept, memory = np.append(is_titled, False), Memory.of(impressions)  # MISSING is last
    history, recollections = Ragged.from_arrow(impressions["history"]), memory.recollections.copy()
    recollections[~is_kept[memory.articles.values], SINCE_CLICKED] = np.inf
    changed = {
        "history": history.where(is_kept[history.values]),
        "recollections": memory.articles.like(recollections),
    }
    for name, column in changed.items():
        impressions = impressions.drop_columns(name).append_column(name, column.to_arrow())
    return impressions


def _run(
    function: Callable[[Window], Iterable[pa.Table]],
    scorer: Shared[Scorer],
    steps: _Steps,
    openings: dict[int, _Opening],
    block: pa.Table,
) -> Iterator[pa.Table]:
    for window in _windows_in(block):
        if len(impressions := steps.scored(window)):
            impressions = _without_untitled_clicks(impressions, scorer().articles.is_titled)
            is_needed = _follows_needed(impressions, len(scorer().articles.numbers))
            counts = openings[_number(window)].load(is_needed)
            scorer().queue(steps.events(window), counts)
            with one_blas_thread():
                blocks = list(function(Window(impressions, scorer(), counts)))
            yield from blocks
