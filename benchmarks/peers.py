"""hit@10 of `implicit`'s item-to-item and ALS models, on the clicks that `served_lists` judges.

python -m benchmarks.peers LOGS SPLIT

Each is refitted every hour, on several spans of clicks, and is asked with several lengths of
history. Quote the best of them. It needs `pip install implicit`.
"""

import sys
import warnings
from collections import defaultdict
from functools import partial
from itertools import product
from typing import Any

import implicit
import numpy as np
import pyarrow as pa
from scipy import sparse

from benchmarks.served_lists import RUNNER, replay_of, test_log
from newsbase.io.times import HOUR
from newsrec.data.logs import Logs
from newsrec.data.schema import MISSING, Outcomes, milliseconds
from newsrec.evaluation.served import K, occasions
from newsrec.training.day_zero import from_articles
from newsrec.training.recipe import Recipe

PEERS = {
    "item-to-item": partial(implicit.nearest_neighbours.CosineRecommender, K=50),
    "item-to-item, TF-IDF": partial(implicit.nearest_neighbours.TFIDFRecommender, K=50),
    "ALS": partial(implicit.als.AlternatingLeastSquares, 16, 1, 10, iterations=5, random_state=0),
}
HOURS = 2, 24
LAST_CLICKS = 1, 3, 100


def sampled_clicks(logs: Logs) -> dict[int, list[tuple[np.ndarray, np.ndarray]]]:
    """Return the history and the clicks of each sampled returning reader, by the hour."""
    ranker = from_articles(Recipe.of("popular", {}), logs.articles, RUNNER.apply)[0]
    scorer, asked = ranker.scorer(logs.articles, RUNNER.apply), defaultdict(list)

    def collect(window: Any) -> list[pa.Table]:
        for each in occasions(window, window.impressions):
            if len(each.history):
                asked[each.moment.time // HOUR].append((each.history, each.clicks))
        return []

    list(replay_of(logs, ranker, scorer).map(collect, lambda: scorer).tables())
    return asked


def recommend(peer: Any, items: np.ndarray, history: np.ndarray, last: int) -> np.ndarray:
    read, recent = (np.flatnonzero(np.isin(items, each)) for each in (history, history[-last:]))
    if not len(recent):
        return recent
    own = sparse.csr_matrix((np.ones(len(recent)), (0 * recent, recent)), (1, len(items)))
    found = peer.recommend(0, own, N=K + len(read), recalculate_user=True)[0]
    return items[found[~np.isin(found, read) & (found >= 0)][:K]]


def main(logs: str, split: str) -> None:
    test = test_log(logs, split)
    rows = pa.concat_tables(test.rows.tables())
    clicks = Outcomes.of(rows).clicks
    clicks = clicks.where(clicks.values != MISSING)
    users = rows["user"].combine_chunks().dictionary_encode().indices.to_numpy()[clicks.owner]
    times, hits = milliseconds(rows["time"])[clicks.owner], defaultdict(list)
    for (hour, asked), hours in product(sampled_clicks(test).items(), HOURS):
        past = (times < hour * HOUR) & (times >= (hour - hours) * HOUR)
        items, columns = np.unique(clicks.values[past], return_inverse=True)
        cells = np.unique(users[past], return_inverse=True)[1], columns
        for name, make in PEERS.items():
            peer = make()
            if len(items):
                matrix = sparse.csr_matrix((np.ones(len(columns)), cells)).sign()
                peer.fit(matrix, show_progress=False)
            for (history, clicked), last in product(asked, LAST_CLICKS):
                found = np.isin(clicked, recommend(peer, items, history, last))
                hits[f"{name}, {hours} h, the last {last} clicks"] += found.tolist()
    for name, own in hits.items():
        print(f"{name}: hit@10 {np.mean(own):.4f} of {len(own)} clicks")


if __name__ == "__main__":
    warnings.simplefilter("ignore", implicit.utils.ParameterWarning)
    main(*sys.argv[1:])
