"""Whether TANR's speed costs accuracy: test AUC with and without all that changes its updates.

python -m benchmarks.tanr_accuracy TRAIN TEST [SEEDS]

`plain` trains in fp32, with Adam for the word table too, and shuffles each click on its own.
"""

import sys
from contextlib import ExitStack
from unittest import mock

import numpy as np
import pyarrow as pa
import torch

from newsbase.batching import TOGETHER
from newsbase.optimizer import Table
from newsrec import local
from newsrec.batches import click_rows
from newsrec.metrics import ranking_metrics
from newsrec.ranker import Ranker
from newsrec.schema import Outcomes
from newsrec.scoring import score_impressions


def apart(impressions: pa.Table, history: int) -> pa.Table:
    return click_rows(impressions, history).drop_columns(TOGETHER)


def adam(model: torch.nn.Module) -> list[torch.optim.Optimizer]:
    return [torch.optim.Adam(model.parameters(), fused=True)]


def tuned(logs: str, seed: int) -> Ranker:
    return local.train(logs, "tanr", seed=seed)


def plain(logs: str, seed: int) -> Ranker:
    with ExitStack() as patches:
        patches.enter_context(mock.patch.object(local, "click_rows", apart))
        patches.enter_context(mock.patch.object(Table, "forward", torch.nn.Embedding.forward))
        patches.enter_context(mock.patch("newsbase.training.optimizers_for", adam))
        return local.train(logs, "tanr", seed=seed, precision="fp32")


def main(train_logs: str, test_logs: str, seeds: str = "3") -> None:
    articles, impressions = local.read_logs(test_logs)
    outcomes = Outcomes.of(impressions)
    for train in tuned, plain:
        aucs = []
        for seed in range(int(seeds)):
            ranker = train(train_logs, seed)
            scores = score_impressions(ranker.model, ranker.encode(articles), impressions)
            aucs.append(ranking_metrics(scores, outcomes.clicked)[outcomes.rankable, 0].mean())
            print(f"{train.__name__}, seed {seed}: {aucs[-1]:.4f}", flush=True)
        print(f"{train.__name__}: {np.mean(aucs):.4f} ± {np.std(aucs, ddof=1):.4f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
