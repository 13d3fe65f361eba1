"""What a log holds, counted block by block."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa

from newsbase.errors import InputError
from newsbase.ragged import Ragged
from newsrec.schema import MISSING, Outcomes, milliseconds


@dataclass
class Summary:
    counts: Counter[str]
    users: np.ndarray
    """Distinct hashes."""
    shown: np.ndarray
    """For each article row, how often it is a candidate."""
    read: np.ndarray
    """For each article row, how often it is in a history."""
    per_second: Counter[int]
    """Impressions in each second."""
    checksum: int
    """Of the content, whatever its order and blocks."""

    @staticmethod
    def of(impressions: pa.Table, articles: int) -> "Summary":
        outcomes = Outcomes.of(impressions)
        candidates, clicks = outcomes.candidates, outcomes.clicks.lengths
        history = Ragged.from_arrow(impressions["history"])
        counts = {
            "impressions": len(impressions),
            "candidates": len(candidates.values),
            "clicks": clicks.sum(),
            "non_clicks": (candidates.lengths - clicks)[outcomes.labelled].sum(),
            "unlabelled": (~outcomes.labelled).sum(),
            "no_click": (outcomes.labelled & (clicks == 0)).sum(),
            "only_clicks": (clicks == candidates.lengths).sum(),
            "empty_history": (history.lengths == 0).sum(),
            "history_items": len(history.values),
            "missing_candidates": (candidates.values == MISSING).sum(),
            "missing_history_items": (history.values == MISSING).sum(),
        }
        frame = pl.DataFrame(impressions.drop_columns("position"))
        seconds, sizes = np.unique(milliseconds(impressions["time"]) // 1000, return_counts=True)
        return Summary(
            Counter({name: int(count) for name, count in counts.items()}),
            np.unique(frame["user"].hash().to_numpy().view(np.int64)),
            np.bincount(candidates.values + 1, minlength=articles + 1)[1:],
            np.bincount(history.values + 1, minlength=articles + 1)[1:],
            Counter(dict(zip(seconds.tolist(), sizes.tolist(), strict=True))),
            int(frame.hash_rows().to_numpy().sum()),
        )

    def add(self, other: "Summary") -> "Summary":
        self.counts.update(other.counts)
        self.per_second.update(other.per_second)
        self.users = np.union1d(self.users, other.users)
        self.shown, self.read = self.shown + other.shown, self.read + other.read
        self.checksum = (self.checksum + other.checksum) % 2**64
        return self

    @property
    def start(self) -> int:
        """In milliseconds: no impression is earlier."""
        return min(self.per_second) * 1000

    @property
    def end(self) -> int:
        return max(self.per_second) * 1000

    @property
    def labelled(self) -> int:
        return self.counts["impressions"] - self.counts["unlabelled"]

    @property
    def rankable(self) -> int:
        return self.labelled - self.counts["no_click"] - self.counts["only_clicks"]

    def start_of_latest(self, share: float) -> int:
        """The time from which on the latest `share` of the impressions lie."""
        seconds, sizes = np.array(sorted(self.per_second.items(), reverse=True)).T
        return int(seconds[np.searchsorted(sizes.cumsum(), share * sizes.sum())]) * 1000

    def check(self, source: object) -> None:
        """Refuse a log that evidently belongs to other articles."""
        counts = self.counts
        missing, total = counts["missing_candidates"], counts["candidates"]
        if missing > total / 2 or missing > max(total / 20, 100):
            what = f"{missing:,} of {total:,} candidates"
        elif counts["missing_history_items"] > max(counts["history_items"] / 2, 100):
            what = f"{counts['missing_history_items']:,} of {counts['history_items']:,} history ids"
        else:
            return
        raise InputError(
            f"{source}: {what} are not among the articles. The news and behaviors files probably "
            "come from different splits or releases."
        )

    def skipped(self) -> dict[str, int]:
        """What training and the metrics leave out."""
        names = "unlabelled no_click only_clicks missing_candidates missing_history_items"
        return {name: self.counts[name] for name in names.split()}
