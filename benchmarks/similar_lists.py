"""Lists of similar articles: how often they hold the next click, and how alike their headlines are.

python -m benchmarks.similar_lists MODEL LOGS SINCE [UNTIL [CLOSENESS...]]

At each sampled click, the list is for the reader's previous click, without their other history.
"""

import sys
from collections.abc import Iterator

import numpy as np
import polars as pl
import pyarrow as pa

from benchmarks.served_lists import RUNNER, replay_of
from newsbase.ragged import Ragged
from newsbase.reading import Reading
from newsrec.data.logs import Logs
from newsrec.data.sources import open_log
from newsrec.evaluation.served import K, Occasion, occasions
from newsrec.ranker import Ranker
from newsrec.recommend import selection
from newsrec.recommend.lists import make_lists
from newsrec.recommend.selection import Wish
from newsrec.recommend.shortlist import most_read, read_next
from newsrec.signals.memory import Memory
from newsrec.signals.replay import Window


def contenders(occasion: Occasion, cosines: np.ndarray, weights: list[float]) -> dict:
    moment, last = occasion.moment, occasion.history[-1:]
    others = moment.live.copy()
    others[last] = False
    lists = {
        "nearest headlines": np.argsort(np.where(others, -cosines, np.inf))[:K],
        "read next": read_next(moment, last, others, K).ravel(),
        "most read": most_read(moment, others, "1h", K),
    }
    request = occasion.request._replace(history=Ragged.from_arrays([last]), memory=Memory.blank(1))
    for selection.CLOSENESS in weights:
        (made,) = make_lists(moment, request, [Wish(K, others, near=int(last[0]))])
        lists[f"similar, {selection.CLOSENESS:g}"] = np.array([pick.row for pick in made.picks])
    return {name: rows[rows >= 0] for name, rows in lists.items()}


def main(model: str, logs: str, since: str, until: str | None = None, *closeness: str) -> None:
    ranker, weights = Ranker.load(model), [*map(float, closeness)] or [selection.CLOSENESS]
    test = Logs.read([open_log(logs, Reading(since=since, until=until))], RUNNER)
    scorer = ranker.scorer(test.articles, RUNNER.apply)
    stories = scorer.articles.array(scorer.story_encoding)

    def judge(window: Window) -> Iterator[pa.Table]:
        rows = []
        for occasion in occasions(window, window.impressions):
            if len(occasion.history):
                cosines = stories @ stories[occasion.history[-1]]
                for name, found in contenders(occasion, cosines, weights).items():
                    alike = float(cosines[found].mean()) if len(found) else None
                    hits = np.isin(occasion.clicks, found).tolist()
                    rows += [{"list": name, "hit@10": hit, "cosine": alike} for hit in hits]
        yield pa.Table.from_pylist(rows)

    judged = replay_of(test, ranker, scorer).map(judge, lambda: scorer).tables()
    results = pl.DataFrame(pa.concat_tables(judged)).group_by("list", maintain_order=True)
    with pl.Config(tbl_rows=-1, float_precision=3):
        print(results.agg(pl.col("hit@10", "cosine").mean(), clicks=pl.len()))


if __name__ == "__main__":
    main(*sys.argv[1:])
