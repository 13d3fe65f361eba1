"""TANR's training speed on Ray Train, beside the textbook's, at the paper's sizes.

python -m benchmarks.tanr_speed LOGS
"""

import sys
import tempfile
import time
import timeit
from itertools import islice

import numpy as np
import torch
from torch.nn import functional as F

from benchmarks.textbook import PAD, Textbook, padded
from newsbase.batching import Shard
from newsbase.training import CPU, uses_bf16
from newsrec.batches import TrainingBatch, click_rows
from newsrec.local import read_logs
from newsrec.models.layers import linear
from newsrec.ranker import Ranker
from newsrec.recipe import Recipe
from newsrec.summary import Summary
from pipelines.cluster import session

SIZES = {"embeddings": "random", "embedding_size": 300, "title_length": 20, "history": 50}
WARM_UP, STEPS = 2, 12


def first_batches(logs: str, count: int) -> tuple[Ranker, list[TrainingBatch]]:
    articles, impressions = read_logs(logs)
    settings, rng = Recipe.of("tanr", SIZES).settings, np.random.default_rng(0)
    ranker, task = Ranker.start("tanr", settings, articles, Summary.of(impressions, len(articles)))
    rows = islice(Shard.of(click_rows(impressions, 50)).batches(64, rng), count)
    return ranker, [task.batch(each, rng) for each in rows]


def product_limit(batches: list[TrainingBatch], dtype: torch.dtype) -> float:
    """Samples/s if a step were only its matrix products, at the speed of large square ones."""
    titles = [batch.features["tokens"] for batch in batches]
    terms = [len(t.distinct) * 300 * 1200 + (len(t.values) + t.rows) * 400 * 200 for t in titles]
    a, b = torch.randn(4096, 1024).to(dtype), torch.randn(1024, 1024).to(dtype)
    speed = 2 * 4096 * 1024**2 / min(timeit.repeat(lambda: linear(a, b, None), number=1, repeat=30))
    return 64 * speed / (6 * np.mean(terms))


def textbook_rate(ranker: Ranker, packed: list[TrainingBatch]) -> float:
    """In fp32 on all cores. Building its batches is not timed."""
    batches = [padded(each, 50, 20) for each in packed]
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
    ranker, batches = first_batches(logs, WARM_UP + STEPS)
    baseline, weights = textbook_rate(ranker, batches), ranker.model.parameters()
    print(f"textbook, fp32: {baseline:.1f} samples/s")
    print(f"all gradients: {sum(weight.nbytes for weight in weights) / 1e6:.1f} MB", flush=True)
    runs = [("fp32", 1), ("bf16", 1), ("bf16", 2)]
    with session(), tempfile.TemporaryDirectory() as folder:
        from pipelines.execution import Execution
        from pipelines.rec.train import open_split, train

        split = open_split([logs], None, 0.1)
        for precision, workers in runs if uses_bf16("auto", CPU) else [("fp32", 1), ("fp32", 2)]:
            limit = product_limit(batches, torch.float32 if precision == "fp32" else torch.bfloat16)
            recipe = Recipe.of("tanr", SIZES | {"precision": precision, "epochs": 3})
            report = train(split, recipe, f"{folder}/model", Execution(workers))
            rate, sent = report["samples_per_second"], report["epochs"][0].get("bytes_per_step", 0)
            print(
                f"{precision}, {workers} worker(s): {rate:.0f} samples/s, {rate / baseline:.1f}x, "
                f"{rate / limit:.0%} of the products' {limit:.0f}, {sent / 1e6:.1f} MB per step",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
