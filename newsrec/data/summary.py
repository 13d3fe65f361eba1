"""What a log holds, counted block by block."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa

from newsbase.errors import InputError
from newsbase.io.times import NEVER
from newsbase.ragged import Ragged, distinct
from newsrec.data.schema import MISSING, TALLIES, Outcomes, milliseconds

MERGED_AT_ONCE = 48


@dataclass(frozen=True)
class Summary:
    counts: Counter[str]
    users: np.ndarray
    """The distinct hashes of the readers' ids."""
    shown: np.ndarray
    """For each article row, how often it is a candidate."""
    read: np.ndarray
    """For each article row, how often it is in a history."""
    met: np.ndarray
    """For each article row, whether any impression has it, even one before `since`."""
    seconds: np.ndarray
    """The seconds since 1970 in which impressions happen, in rising order."""
    per_second: np.ndarray
    """The number of impressions in each of `seconds`."""
    earliest: int
    """The time of the log's first impression, even if that is before `since`."""

    @staticmethod
    def of(impressions: pa.Table, articles: int, since: int = 0) -> "Summary":
        """Summarise a block. Impressions before `since` add only to the count `earlier`."""
        times = milliseconds(impressions["time"])
        tallied = [name for name in TALLIES if name in impressions.column_names]
        tallies = {name: impressions[name].to_numpy().sum() for name in tallied}
        earliest, earlier = int(times.min(initial=NEVER)), times < since
        met = np.zeros(articles + 1, bool)  # MISSING marks the spare last place
        if earlier.any():
            for name in "history", "candidates":
                met[Ragged.from_arrow(impressions[name].filter(earlier)).values] = True
            impressions, times = impressions.filter(~earlier), times[~earlier]
        outcomes = Outcomes.of(impressions)
        candidates, clicks = outcomes.candidates, outcomes.clicks.lengths
        history = Ragged.from_arrow(impressions["history"])
        shown, read = (
            np.bincount(each.values - MISSING, minlength=articles + 1)
            for each in (candidates, history)
        )
        counts = {
            "impressions": len(impressions),
            "earlier": earlier.sum(),
            "candidates": len(candidates.values),
            "clicks": clicks.sum(),
            "non_clicks": (candidates.lengths - clicks)[outcomes.labelled].sum(),
            "unlabelled": (~outcomes.labelled).sum(),
            "no_click": (outcomes.labelled & (clicks == 0)).sum(),
            "only_clicks": (clicks == candidates.lengths).sum(),
            "empty_history": (history.lengths == 0).sum(),
            "history_items": len(history.values),
            "missing_candidates": shown[0],
            "missing_history_items": read[0],
            **tallies,
        }
        return Summary(
            Counter({name: int(count) for name, count in counts.items()}),
            distinct(pl.Series(impressions["user"]).hash().to_numpy()),
            shown[1:],
            read[1:],
            met[:-1] | (shown[1:] + read[1:] > 0),
            *np.unique(times // 1000, return_counts=True),
            earliest,
        )

    @staticmethod
    def _merged(parts: list["Summary"]) -> "Summary":
        seconds = np.concatenate([part.seconds for part in parts])
        sizes = np.concatenate([part.per_second for part in parts])
        totals = pl.DataFrame({"at": seconds, "size": sizes}).group_by("at").sum().sort("at")
        return Summary(
            sum((part.counts for part in parts), Counter()),
            distinct(np.concatenate([part.users for part in parts])),
            sum((part.shown for part in parts[1:]), parts[0].shown),
            sum((part.read for part in parts[1:]), parts[0].read),
            np.logical_or.reduce([part.met for part in parts]),
            totals["at"].to_numpy(),
            totals["size"].to_numpy(),
            min(part.earliest for part in parts),
        )

    @staticmethod
    def total(
        parts: Iterable["Summary"], source: object, explain: Callable[[], str] = str
    ) -> "Summary":
        held: list[Summary] = []
        for part in parts:
            held = [part, *held] if len(held) < MERGED_AT_ONCE else [part, Summary._merged(held)]
        if not any(part.counts["impressions"] for part in held):
            raise InputError(f"{source} has no impressions. {explain()}".strip())
        return Summary._merged(held)

    @property
    def start(self) -> int:
        """The time of the period's first impression, rounded down to the second."""
        return int(self.seconds[0]) * 1000

    @property
    def end(self) -> int:
        return int(self.seconds[-1]) * 1000

    def period(self) -> dict[str, str]:
        times = {"from": self.start, "to": self.end}
        return {name: f"{np.datetime64(time // 1000, 's')}Z" for name, time in times.items()}

    @property
    def clicks_only(self) -> bool:
        return (
            self.counts["clicks"] > 0 and not self.counts["non_clicks"] + self.counts["unlabelled"]
        )

    @property
    def labelled(self) -> int:
        return self.counts["impressions"] - self.counts["unlabelled"]

    @property
    def rankable(self) -> int:
        return self.labelled - self.counts["no_click"] - self.counts["only_clicks"]

    def start_of_latest(self, share: float) -> int:
        """Return the time at which the latest `share` of the impressions begins."""
        seconds, sizes = self.seconds[::-1], self.per_second[::-1]
        return int(seconds[np.searchsorted(sizes.cumsum(), share * sizes.sum())]) * 1000

    def check(self, source: object, explain: Callable[[], str] = str) -> None:
        """Refuse a log that evidently belongs to other articles. `explain` may give an example."""
        counts = self.counts
        missing, total = counts["missing_candidates"], counts["candidates"]
        if missing > total / 2 or missing > max(total / 20, 100):
            what = f"{missing:,} of {total:,} candidates"
        elif counts["missing_history_items"] > max(counts["history_items"] / 2, 100):
            what = f"{counts['missing_history_items']:,} of {counts['history_items']:,} history ids"
        else:
            return
        cause = explain() or "The log and the articles probably come from different exports."
        raise InputError(f"{source}: {what} are not among the articles. {cause}")

    def skipped(self) -> dict[str, int]:
        """Count what training and the metrics leave out, by reason."""
        names = "unlabelled no_click only_clicks missing_candidates missing_history_items"
        skipped = {name: self.counts[name] for name in [*names.split(), *TALLIES]}
        return skipped | {"only_clicks": 0} if self.clicks_only else skipped
