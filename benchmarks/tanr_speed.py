"""TANR's training speed on Ray Train, beside the textbook's, at the paper's sizes.

python -m benchmarks.tanr_speed LOGS
"""

import sys
import tempfile
from itertools import islice

import numpy as np
import torch

from benchmarks.limit import samples_per_second
from benchmarks.textbook import textbook_rate
from newsbase.devices import CPU
from newsbase.runner import LocalBlocks
from newsbase.settings import TrainSettings
from newsbase.training.batching import Shard
from newsbase.training.loop import Loop, State, uses_bf16
from newsrec.data.sources import read_logs
from newsrec.data.summary import Summary
from newsrec.models.batches import TrainingBatch
from newsrec.ranker import Ranker
from newsrec.training.examples import click_rows
from newsrec.training.recipe import Recipe
from newsrec.training.task import RecTask
from pipelines import rec
from pipelines.runtime.session import session

SIZES = {"embeddings": "random", "embedding_size": 300, "title_length": 20, "history": 50}
STEPS, EPOCHS = 14, 3


def multiplications(batch: TrainingBatch) -> int:
    """In the matrix products of our forward pass."""
    titles = batch.features["tokens"]
    return len(titles.distinct) * 300 * 1200 + (len(titles.values) + titles.rows) * 400 * 200


def loop_rate(task: RecTask, clicks: Shard) -> float:
    """Of the same training loop without Ray."""
    loop = Loop(task)
    epochs = [loop.epoch(clicks, number + 1) for number in range(EPOCHS)]
    return State(epochs).samples_per_second


def main(logs: str) -> None:
    articles, impressions = read_logs(logs)
    settings, rng = Recipe.of("tanr", SIZES).settings, np.random.default_rng(0)
    ranker, training = Ranker.start(
        "tanr", settings, articles, Summary.of(impressions, len(articles))
    )
    task = RecTask(ranker.model, training)
    clicks = Shard.of(LocalBlocks.of([click_rows(impressions, 50)]))
    batches = [task.batch(rows, rng) for rows in islice(clicks.batches(64, rng), STEPS)]
    baseline, weights = textbook_rate(ranker.model, batches), ranker.model.parameters()
    print(f"textbook, fp32: {baseline:.1f} samples/s")
    print(f"all gradients: {sum(weight.nbytes for weight in weights) / 1e6:.1f} MB", flush=True)
    rate = loop_rate(task, clicks)
    print(f"without Ray, precision auto: {rate:.0f} samples/s, {rate / baseline:.1f}x", flush=True)
    work = np.mean(list(map(multiplications, batches)))
    runs = [("fp32", 1), ("bf16", 1), ("bf16", 2)]
    with session(), tempfile.TemporaryDirectory() as folder:
        for precision, workers in (
            runs if uses_bf16(TrainSettings(), CPU) else [("fp32", 1), ("fp32", 2)]
        ):
            limit = samples_per_second(
                work, torch.float32 if precision == "fp32" else torch.bfloat16
            )
            options = SIZES | {"precision": precision, "epochs": EPOCHS, "workers": workers}
            trained = rec.train(logs, out=folder, model="tanr", address="local", **options)
            rate, sent = trained.samples_per_second, trained.epochs[0].get("bytes_per_step", 0)
            print(
                f"{precision}, {workers} worker(s): {rate:.0f} samples/s, {rate / baseline:.1f}x, "
                f"{rate / limit:.0%} of the products' {limit:.0f}, {sent / 1e6:.1f} MB per step",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
