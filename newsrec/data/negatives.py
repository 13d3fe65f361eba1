"""Non-clicks for logs that hold only clicks, drawn from the articles that were recent at the time.

An article is recent once it has been published or clicked, for the rest of that hour and 24 more.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa

from newsbase.io.times import HOUR, NEVER
from newsbase.ragged import Ragged, distinct, offsets_of
from newsrec.data.schema import DRAWN, MISSING, Outcomes, milliseconds

DRAWS = 20
RECENT_HOURS = 24
SAMPLED = (
    f"The logs hold only clicks, so the metrics are sampled: each click is ranked among up to "
    f"{DRAWS} articles that were recent at the time. Real impressions would give other figures."
)


def _hourly(articles: np.ndarray, times: np.ndarray) -> pl.DataFrame:
    frame = pl.DataFrame({"article": articles.astype(np.int32), "time": times})
    known = frame.filter(pl.col("article") != MISSING, pl.col("time") != NEVER)
    return known.group_by("article", hour=pl.col("time") // HOUR).min().drop("hour")


def sightings(impressions: pa.Table) -> pl.DataFrame:
    """Return the time of each article's first click in each hour."""
    clicks = Outcomes.of(impressions).clicks
    return _hourly(clicks.values, milliseconds(impressions["time"])[clicks.owner])


@dataclass(frozen=True)
class RecentArticles:
    """When each article was published or clicked, at most once an hour."""

    articles: np.ndarray
    times: np.ndarray
    """The time of each entry in `articles`, in rising order."""

    @staticmethod
    def of(seen: list[pl.DataFrame], published: np.ndarray) -> "RecentArticles":
        every = pl.concat([*seen, _hourly(np.arange(len(published)), published)])
        ordered = _hourly(*(column.to_numpy() for column in every)).sort("time", "article")
        return RecentArticles(ordered["article"].to_numpy(), ordered["time"].to_numpy())

    def _draw(self, times: np.ndarray, chances: np.ndarray) -> np.ndarray:
        """Pick a recent article for each of the [impressions, DRAWS] chances, or else MISSING."""
        drawn = np.full(chances.shape, MISSING, np.int32)
        for hour in np.unique(times // HOUR):
            start, stop = np.searchsorted(
                self.times, np.array([hour - RECENT_HOURS, hour + 1]) * HOUR
            )
            first = start + np.sort(np.unique(self.articles[start:stop], return_index=True)[1])
            rows = np.flatnonzero(times // HOUR == hour)
            available = np.searchsorted(self.times[first], times[rows], "right")[:, None]
            places = np.where(available > 0, (chances[rows] * available).astype(np.int64), -1)
            drawn[rows] = np.append(self.articles[first], MISSING)[places]
        return drawn

    def add_negatives(self, impressions: pa.Table) -> pa.Table:
        """Add up to DRAWS unread articles to each impression. It always gets the same ones."""
        count, outcomes = len(impressions), Outcomes.of(impressions)
        identity = pl.DataFrame(impressions.select(["id", "user", "time"])).hash_rows()
        chances = np.stack([identity.hash(seed).to_numpy() >> 11 for seed in range(DRAWS)], 1)
        drawn = self._draw(milliseconds(impressions["time"]), chances / 2.0**53)
        pairs = distinct((np.arange(count)[:, None] << 32 | drawn)[drawn != MISSING])
        shown = outcomes.candidates
        for read in (shown, Ragged.from_arrow(impressions["history"])):
            # Polars tests membership many times faster than np.isin does.
            unwanted = pl.Series(read.owner << 32 | read.values).implode()
            pairs = pairs[~pl.Series(pairs).is_in(unwanted).to_numpy()]
        owners = np.concatenate([shown.owner, pairs >> 32])
        order, offsets = np.argsort(owners, kind="stable"), offsets_of(np.bincount(owners))
        candidates = Ragged(np.append(shown.values, pairs.astype(np.int32))[order], offsets)
        clicked = candidates.like(np.append(outcomes.clicked, np.zeros(len(pairs), bool))[order])
        return (
            impressions.drop_columns(["candidates", "clicked"])
            .append_column("candidates", candidates.to_arrow())
            .append_column("clicked", clicked.to_arrow())
            .append_column(DRAWN, pa.repeat(True, count))
        )
