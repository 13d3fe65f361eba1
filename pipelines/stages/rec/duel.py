"""Two models' served lists on the same clicks, with the same live state."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from newsbase.runner import Runner, boxed
from newsrec.data.logs import Logs
from newsrec.data.schema import Outcomes, lots, milliseconds
from newsrec.evaluation.served import judge, served_report
from newsrec.ranker import Ranker
from newsrec.signals.counts import SavedCounts
from newsrec.signals.replay import Replay, Window
from serve.list_ids import PREFIX

LISTS = 3_000
KINDS = ("all", "unprompted")
"""Clicks of the period, and those of them that were in none of the server's own lists."""


def _eligible(block: pa.Table, since: int) -> np.ndarray:
    """Mark the impressions that have a click of each kind, as [KINDS, impressions]."""
    has_click = (Outcomes.of(block).clicks.lengths > 0) & (milliseconds(block["time"]) >= since)
    return np.stack([has_click, has_click & ~np.asarray(pc.starts_with(block["id"], PREFIX))])


def _judged(name: str, ranker: Ranker, logs: Logs, shares: np.ndarray, runner: Runner) -> list[Any]:
    """Return what `judge` makes of each window, for each of the KINDS."""
    scorer, since = runner.share(ranker.scorer(logs.articles, runner.apply)), logs.since

    def drawn(block: pa.Table) -> np.ndarray:
        return _eligible(block, since) & (lots(block) < shares[:, None])

    def measure(window: Window) -> Iterator[pa.Table]:
        parts = (window.impressions.filter(marks) for marks in drawn(window.impressions))
        found = (judge(window, part, {name: window.scorer}) for part in parts)
        yield boxed([rows.filter(pl.col("name") == name) for rows in found])

    # Neither model's own counts are used, or the one whose training ended later would know more.
    replay = Replay.of(logs, scorer, SavedCounts.none(), runner, lambda rows: drawn(rows).max(0))
    return list(replay.map(measure, scorer).unboxed())


def duel(candidate: Ranker, serving: Ranker, logs: Logs, runner: Runner) -> dict[str, Any]:
    """Return both models' hit@10 and the candidate's paired lead, for each kind that has clicks."""
    since = logs.since
    counts = sum(logs.rows.gather(lambda block: _eligible(block, since).sum(1)))
    shares = LISTS / np.maximum(counts, 1)
    windows = _judged("model", candidate, logs, shares, runner)
    windows += _judged("serving", serving, logs, shares, runner)
    found = {}
    for place, kind in enumerate(KINDS):
        if report := served_report([window[place] for window in windows]):
            found[kind] = {
                "clicks": report["model"]["clicks"],
                "candidate": report["model"]["hit@10"],
                "serving": report["serving"]["hit@10"],
                "lead": report["serving"]["intervals"]["lead_in_hit@10"],
            }
    return found
