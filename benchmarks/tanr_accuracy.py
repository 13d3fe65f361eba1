"""TANR's test AUC without the speed-ups that change its updates, to set beside `rec compare`'s.

python -m benchmarks.tanr_accuracy TRAIN TEST

It trains in fp32, with plain Adam for the word table too, and shuffles each click on its own.
"""

import sys
from unittest import mock

import numpy as np
import pyarrow as pa
import torch

from newsbase.batching import TOGETHER
from newsbase.optimizer import WordTable
from newsrec import local
from newsrec.batches import click_rows
from newsrec.metrics import ranking_metrics
from newsrec.schema import Outcomes
from newsrec.scoring import score_impressions


def apart(impressions: pa.Table, history: int) -> pa.Table:
    return click_rows(impressions, history).drop_columns(TOGETHER)


def adam(model: torch.nn.Module) -> list[torch.optim.Optimizer]:
    return [torch.optim.Adam(model.parameters(), fused=True)]


@mock.patch.object(local, "click_rows", apart)
@mock.patch.object(WordTable, "forward", torch.nn.Embedding.forward)
@mock.patch("newsbase.training.optimizers_for", adam)
def main(train_logs: str, test_logs: str) -> None:
    articles, impressions = local.read_logs(test_logs)
    outcomes, aucs = Outcomes.of(impressions), []
    for seed in range(3):
        ranker = local.train(train_logs, "tanr", seed=seed, precision="fp32")
        scores = score_impressions(ranker.model, ranker.encode(articles), impressions)
        aucs.append(ranking_metrics(scores, outcomes.clicked)[outcomes.rankable, 0].mean())
        print(f"seed {seed}: {aucs[-1]:.4f}", flush=True)
    print(f"{np.mean(aucs):.4f} ± {np.std(aucs, ddof=1):.4f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
