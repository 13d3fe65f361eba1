"""TANR's test AUC with and without the speed-ups that change its updates.

python -m benchmarks.tanr_accuracy TRAIN TEST

The plain one trains in fp32, with Adam for the word table too, and shuffles each click on its own.
"""

import sys
from unittest import mock

import numpy as np
import pyarrow as pa
import torch
from scipy.stats import ttest_ind

from newsbase.ragged import Ragged
from newsbase.training.batching import TOGETHER
from newsbase.training.optimizer import WordTable
from newsrec import local
from newsrec.data.schema import Outcomes
from newsrec.data.sources import read_logs
from newsrec.evaluation.metrics import ranking_metrics
from newsrec.models import scoring
from newsrec.ranker import Ranker
from newsrec.training.examples import click_rows

SEEDS = 8


def apart(impressions: pa.Table, history_limit: int) -> pa.Table:
    return click_rows(impressions, history_limit).drop_columns(TOGETHER)


def adam(model: torch.nn.Module) -> list[torch.optim.Optimizer]:
    return [torch.optim.Adam(model.parameters(), fused=True)]


@mock.patch("newsrec.training.job.click_rows", apart)
@mock.patch.object(WordTable, "forward", torch.nn.Embedding.forward)
@mock.patch("newsbase.training.loop.optimizers_for", adam)
def plain(logs: str, seed: int) -> Ranker:
    return local.train(logs, "tanr", seed=seed, precision="fp32")


def fast(logs: str, seed: int) -> Ranker:
    return local.train(logs, "tanr", seed=seed, precision="bf16")


def main(train_logs: str, test_logs: str) -> None:
    articles, impressions = read_logs(test_logs)
    outcomes = Outcomes.of(impressions)

    def auc(ranker: Ranker) -> float:
        lists = (Ragged.from_arrow(impressions[name]) for name in ("history", "candidates"))
        scores = scoring.score(ranker.model, ranker.encode(articles), *lists, ())
        return ranking_metrics(scores, outcomes.clicked)[outcomes.rankable, 0].mean()

    results = []
    for train in (fast, plain):
        aucs = np.array([auc(train(train_logs, seed)) for seed in range(SEEDS)])
        print(f"{train.__name__}: {aucs.mean():.4f} ± {aucs.std(ddof=1):.4f}", aucs.round(4))
        results.append(aucs)
    print(f"Welch's t-test: p = {ttest_ind(*results, equal_var=False).pvalue:.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
