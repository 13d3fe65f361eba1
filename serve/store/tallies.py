"""Keeping the sums behind the statistics, in the same transaction as the events."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache

import sqlalchemy as sa

from newsbase.io.times import HOUR, NEVER
from newsrec.signals.changes import Change
from newsrec.signals.readers import Reader
from serve.list_ids import origin_of
from serve.store import dialects, tables

KEPT_TRIALS = 4
"""How many arms' totals a reader's record keeps, so that late events still find theirs."""


@lru_cache(maxsize=4096)
def _placement(context: str | None) -> str:
    return json.loads(context or "{}").get("placement", "").replace("\0", "")


def _add_unit(sums: list[int], exposures: int, clicks: int, times: int) -> None:
    terms = 1, exposures, clicks, exposures**2, clicks**2, exposures * clicks
    for place, term in enumerate(terms):
        sums[place] += times * term


class Tallies:
    """What some changes add to the tables `hours` and `trials`."""

    def __init__(self) -> None:
        self._lists: Counter[tuple[int, str | None, str | None, int, int]] = Counter()
        """How many more impressions have each hour, model, context, length and number of clicks."""
        self._trials: dict[int, list[int]] = defaultdict(lambda: [0] * 7)

    @staticmethod
    def of(changes: Iterable[Change]) -> "Tallies":
        tallies = Tallies()
        for change in changes:
            tallies.add(change)
        return tallies

    def add(self, change: Change) -> None:
        """Take back the impressions that changed, and count them again. It updates the reader."""
        before, after, since = change
        for reader, sign in ((before, -1), (after, 1)) if since != NEVER else ():
            for entry in reader.entries[reader.place_of(since) :]:
                model, _, trial = origin_of(entry.id)
                shown, clicks = len(entry.shown) >> 2, len(entry.clicks)
                self._lists[entry.time // HOUR, model, entry.context, shown, clicks] += sign
                if trial:
                    self._add_to_trial(after, trial, sign, shown, clicks)

    def _add_to_trial(self, reader: Reader, trial: int, sign: int, shown: int, clicks: int) -> None:
        sums, old = self._trials[trial], reader.trials.get(trial, (0, 0))
        new = old[0] + sign * shown, old[1] + sign * clicks
        for totals, times in (old, -1), (new, 1):
            if totals[0] > 0:
                _add_unit(sums, *totals, times)
        sums[-1] += sign
        reader.trials = dict(sorted((reader.trials | {trial: new}).items())[-KEPT_TRIALS:])

    def hours(self) -> dict[tuple[int, str, str], list[int]]:
        rows: dict[tuple[int, str, str], list[int]] = defaultdict(lambda: [0] * 7)
        for (hour, model, context, shown, clicks), times in self._lists.items():
            sums = rows[hour * HOUR, model or "", _placement(context)]
            if model or clicks < shown:
                _add_unit(sums, shown, clicks, times)
            else:
                sums[-1] += times * clicks  # page views
        return rows

    def write(self, connection: sa.Connection) -> None:
        hours = [(*key, *sums) for key, sums in self.hours().items() if any(sums)]
        dialects.put(connection, tables.hours, hours, adding=True)
        trials = [(trial, *sums) for trial, sums in self._trials.items() if any(sums)]
        dialects.put(connection, tables.trials, trials, adding=True)
