"""Judging the served list: is a clicked article in its reader's top ten at that moment?"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from newsrec.data.schema import MISSING, Outcomes, reader_groups
from newsrec.evaluation.evaluator import GROUPS, group_sums, resampled_means
from newsrec.recommend.lists import make_lists
from newsrec.recommend.selection import Wish
from newsrec.recommend.shortlist import Moment, most_read
from newsrec.scorer import Scorer
from newsrec.signals.counts import HALF_LIVES
from newsrec.signals.evidence import Requests
from newsrec.signals.replay import Window

K = 10
FIGURES = ("hit@10", "mrr@10", "variety", "shortlist_recall")


class Occasion(NamedTuple):
    """One impression that is to get a list."""

    row: int
    moment: Moment
    request: Requests
    history: np.ndarray
    clicks: np.ndarray
    """Its clicks on known articles that the reader had not read before."""
    group: int
    """The reader's group, for the bootstrap."""


def occasions(window: Window, impressions: pa.Table) -> Iterator[Occasion]:
    """Yield the `listed` impressions that have a new click, once any article is live."""
    rows = np.flatnonzero(impressions["listed"])
    listed = impressions.take(rows)
    if not len(listed):
        return
    counts, requests, clicks = window.counts(), Requests.of(listed), Outcomes.of(listed).clicks
    histories, groups = requests.memory.extend(requests.history), reader_groups(listed, GROUPS)
    for row, time in enumerate(requests.times.tolist()):
        read = {MISSING, *histories[row].tolist()}
        new = [click for click in clicks[row].tolist() if click not in read]
        if new and (moment := Moment(window.scorer, counts, time)).live.any():
            request = requests.take(np.array([row]))
            yield Occasion(rows[row], moment, request, histories[row], np.array(new), groups[row])


def _variety(stories: np.ndarray) -> float:
    """Return 1 less the mean cosine between the headlines of a list."""
    pairs = len(stories) * (len(stories) - 1)
    total = stories.sum(0)
    return float(1 - (total @ total - (stories**2).sum()) / pairs) if pairs else 0.0


def _lists(occasion: Occasion, scorers: Mapping[str, Scorer]) -> Iterator[tuple[str, Any, Any]]:
    """Yield each contender's name, list and shortlist."""
    moment = occasion.moment
    for name, scorer in scorers.items():
        (made,) = make_lists(moment.with_scorer(scorer), occasion.request, [Wish(K, moment.live)])
        yield name, [pick.row for pick in made.picks], made.offered[0]
    unread = moment.live.copy()
    unread[occasion.history] = False
    for half_life in HALF_LIVES:
        rows = most_read(moment, unread, half_life, K)
        yield f"most_read_{half_life}", rows.tolist(), rows


def judge(window: Window, impressions: pa.Table, scorers: Mapping[str, Scorer]) -> pl.DataFrame:
    """Return a row for each contender and sampled click, for `served_report`."""
    stories, rows = window.scorer.articles.array(window.scorer.story_encoding), []
    live = np.zeros(len(stories), bool)
    for occasion in occasions(window, impressions):
        live |= occasion.moment.live
        for name, listed, offered in _lists(occasion, scorers):
            variety = _variety(stories[listed])
            for click in occasion.clicks.tolist():
                inverse_rank = 1 / (1 + listed.index(click)) if click in listed else 0.0
                figures = float(click in listed), inverse_rank, variety, float(click in offered)
                about = name, occasion.group, len(occasion.history) > 0, listed, int(live.sum())
                rows.append((*about, *figures))
    about_types = {"name": str, "group": int, "returns": bool, "list": list[int], "live": int}
    return pl.DataFrame(rows, about_types | dict.fromkeys(FIGURES, float), orient="row")


def _coverage(rows: pl.DataFrame) -> tuple[float, list[float]]:
    """Return the share of live articles that are in some list, and its interval.

    A bootstrap repeats readers and so always covers less. The jackknife leaves out each group.
    """
    pairs = rows.select("group", "list").explode("list").drop_nulls().unique()
    lost = np.bincount(pairs.filter(pl.col("list").is_unique())["group"], minlength=GROUPS)
    live = max(int(rows["live"].to_numpy().max()), 1)
    share, margin = pairs["list"].n_unique() / live, 1.96 * lost.std() * GROUPS**0.5 / live
    return share, [max(share - margin, 0.0), min(share + margin, 1.0)]


def _figures(rows: pl.DataFrame, newcomers: pl.DataFrame, resampled: np.ndarray) -> dict[str, Any]:
    bounds = np.nanpercentile(resampled, [2.5, 97.5], 0).T.tolist()
    coverage, interval = _coverage(rows)
    return rows.select(FIGURES).mean().row(0, named=True) | {
        "coverage": coverage,
        "clicks": len(rows),
        "intervals": dict(zip(FIGURES, bounds, strict=True)) | {"coverage": interval},
        "newcomers_hit@10": newcomers["hit@10"].mean(),
    }


def served_report(parts: list[pl.DataFrame]) -> dict[str, dict[str, Any]]:
    """Return each contender's figures, and the interval of the `model`'s lead over it in hit@10.

    They are for readers with an earlier click, unless there are none.
    """
    contenders = pl.concat(parts).partition_by("name", as_dict=True) if parts else {}
    report, hits = {}, {}
    for (name,), rows in contenders.items():
        counted = rows.filter("returns") if rows["returns"].any() else rows
        sums = group_sums(counted["group"].to_numpy(), counted.select(FIGURES).to_numpy())
        resampled = resampled_means(sums)
        report[name] = _figures(counted, rows.filter(~pl.col("returns")), resampled)
        hits[name] = resampled[:, 0]
    for name in report.keys() - {"model"}:
        lead = np.nanpercentile(hits["model"] - hits[name], [2.5, 97.5]).tolist()
        report[name]["intervals"]["lead_in_hit@10"] = lead
    return report
