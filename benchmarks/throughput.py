"""`rec prepare` and `rec evaluate` on a warm Ray, beside plain loops that give the same output.

python -m benchmarks.throughput FOLDER TANR_MODEL [CORES]

FOLDER is from `benchmarks.generate mind`: `train` is timed, after `test` has warmed Ray.
The loops run on the first impressions only. Articles are tokenised and encoded before the clock
starts, on both sides. With CORES, Ray and this process are held to that many.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import ndcg_score, roc_auc_score

from newsrec.data.readers.articles import read_articles
from newsrec.data.schema import IMPRESSIONS
from newsrec.ranker import Ranker
from pipelines import rec
from pipelines.runtime.session import session

PREPARED, JUDGED = 100_000, 3_000


def timed(run: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    result = run()
    return time.perf_counter() - started, result


def prepare_by_loop(logs: str, ids: list[str], out: str) -> pd.DataFrame:
    row_of, rows = {name: row for row, name in enumerate(ids)}, []
    options = {"sep": "\t", "header": None, "dtype": str, "keep_default_na": False}
    frame = pd.read_csv(f"{logs}/behaviors.tsv", nrows=PREPARED, **options)
    for position, name, user, moment, history, shown in frame.itertuples():
        pairs = [each.rsplit("-", 1) for each in shown.split()]
        when = datetime.strptime(moment, "%m/%d/%Y %I:%M:%S %p").replace(tzinfo=UTC)
        read = [row_of.get(each, -1) for each in history.split()]
        candidates = [row_of.get(article, -1) for article, _ in pairs]
        rows.append((name, user, when, position, read, candidates, [c == "1" for _, c in pairs]))
    prepared = pd.DataFrame(rows, columns=IMPRESSIONS.names[:-1]).assign(context=None)
    prepared.to_parquet(out, schema=IMPRESSIONS, compression="zstd")
    return prepared


@torch.no_grad()
def evaluate_by_loop(impressions: pd.DataFrame, ranker: Ranker, encodings: dict) -> np.ndarray:
    vectors, logits, metrics = encodings["vector"], encodings["attention"], []
    for row in impressions.itertuples():
        read, labels = torch.tensor(row.history[-50:], dtype=torch.long), np.array(row.clicked)
        reader = logits[read].softmax(0) @ vectors[read] if len(read) else ranker.model.newcomer
        scores = (vectors[row.candidates] @ reader).numpy()
        ranks = 1 + np.flatnonzero(labels[np.argsort(-scores)])
        ndcgs = (ndcg_score([labels], [scores], k=k) for k in (5, 10))
        metrics.append([roc_auc_score(labels, scores), np.mean(1 / ranks), *ndcgs])
    return np.mean(metrics, 0)


def main(generated: str, model: str, cores: str | None = None) -> None:
    logs = f"{generated}/train"
    if cores:
        os.sched_setaffinity(0, range(int(cores)))
    torch.set_num_threads(1)
    options = {"num_cpus": int(cores)} if cores else {}
    with session(**options), tempfile.TemporaryDirectory() as folder:
        ranker, articles = Ranker.load(model), read_articles(logs)
        encodings, data = ranker.encode(articles), f"{folder}/data"

        def compare(name: str, ours: Callable[[], Any], loop_rate: float) -> None:
            seconds, report = timed(ours)
            rate = report.impressions / seconds
            print(
                f"{name}: {rate:,.0f} impressions/s, {seconds:.1f} s; loop {loop_rate:,.0f}/s: "
                f"{rate / loop_rate:.1f}x",
                flush=True,
            )

        prepare = partial(rec.prepare, out=data, address="local")
        evaluate = partial(rec.evaluate, model, data, address="local")
        prepare(f"{generated}/test")
        with mock.patch.object(Ranker, "encode", lambda *_: encodings):
            evaluate()
        ids = articles["id"].to_pylist()
        seconds, first = timed(lambda: prepare_by_loop(logs, ids, f"{folder}/loop.parquet"))
        compare("prepare", lambda: prepare(logs), len(first) / seconds)
        seconds, _ = timed(lambda: evaluate_by_loop(first[:JUDGED], ranker, encodings))
        with mock.patch.object(Ranker, "encode", lambda *_: encodings):
            compare("evaluate", evaluate, JUDGED / seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
