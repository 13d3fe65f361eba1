"""TANR's training speed on Ray Train, beside the textbook's, at the paper's sizes.

python -m benchmarks.tanr_speed LOGS
"""

import sys
import tempfile
import time
from itertools import islice

import numpy as np
import torch
from torch.nn import functional as F

from benchmarks.textbook import PAD, Textbook, padded
from newsbase.batching import Shard
from newsbase.training import CPU, uses_bf16
from newsrec.batches import click_rows
from newsrec.local import read_logs
from newsrec.ranker import Ranker
from newsrec.recipe import Recipe
from newsrec.summary import Summary
from pipelines.cluster import session

SIZES = {"embeddings": "random", "embedding_size": 300, "title_length": 20, "history": 50}
WARM_UP, STEPS = 2, 10


def textbook_rate(logs: str) -> float:
    """In fp32 on all cores. Building its batches is not timed."""
    articles, impressions = read_logs(logs)
    settings, rng = Recipe.of("tanr", SIZES).settings, np.random.default_rng(0)
    ranker, task = Ranker.start("tanr", settings, articles, Summary.of(impressions, len(articles)))
    rows = islice(Shard.of(click_rows(impressions, 50)).batches(64, rng), WARM_UP + STEPS)
    batches = [padded(task.batch(each, rng), 50, 20) for each in rows]
    model = Textbook(len(ranker.model.words.start), 300, 400, 200, len(ranker.topics), 0.2)
    optimizer, samples = torch.optim.Adam(model.parameters()), 0
    for step, (history, candidates, topics) in enumerate(batches):
        if step == WARM_UP:
            started, samples = time.perf_counter(), 0
        scores, logits = model(history, candidates)
        topic_loss = F.cross_entropy(logits.flatten(0, 1), topics.flatten(), ignore_index=PAD)
        optimizer.zero_grad()
        (-scores.log_softmax(1)[:, 0].mean() + 0.2 * topic_loss).backward()
        optimizer.step()
        samples += len(scores)
    return samples / (time.perf_counter() - started)


def main(logs: str) -> None:
    baseline = textbook_rate(logs)
    print(f"textbook, fp32: {baseline:.1f} samples/s", flush=True)
    with session(), tempfile.TemporaryDirectory() as folder:
        from pipelines.execution import Execution
        from pipelines.rec.train import open_split, train

        split = open_split([logs], None, 0.1)
        for precision in ("fp32", "bf16") if uses_bf16("auto", CPU) else ("fp32",):
            recipe = Recipe.of("tanr", SIZES | {"precision": precision, "epochs": 2})
            rate = train(split, recipe, f"{folder}/model", Execution())["samples_per_second"]
            print(
                f"newsdesk, {precision}: {rate:.0f} samples/s, {rate / baseline:.1f}x", flush=True
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
