"""Seq2Seq with attention in the training loop, beside a plain padded implementation.

python -m benchmarks.seq2seq_speed CORPUS

The plain one has the same sizes and vocabulary. It pads each random batch to its longest row, and
takes the full softmax at every position, in fp32.
"""

import sys
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from benchmarks.limit import samples_per_second
from benchmarks.tasks import plain_rate, task_of
from keygen.models.seq2seq.plain import Batch
from keygen.training.task import KeywordTask
from newsbase.devices import CPU
from newsbase.runner import LocalBlocks
from newsbase.training.batching import LENGTH, Shard
from newsbase.training.loop import Loop

PAD, STEPS = -1, 40


class Plain(nn.Module):
    def __init__(self, words: int, width: int = 64, hidden: int = 128) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words, width)
        self.encoder = nn.LSTM(width, hidden, batch_first=True)
        self.decoder = nn.LSTM(width, hidden, batch_first=True)
        self.combine = nn.Linear(2 * hidden, width)
        self.output = nn.Linear(width, words)

    def forward(self, titles: Tensor, targets: Tensor) -> Tensor:
        states, last = self.encoder(self.embedding(titles.clamp(min=0)))
        hidden = self.decoder(self.embedding(targets[:, :-1].clamp(min=0)), last)[0]
        attention = (hidden @ states.mT).masked_fill(titles[:, None] == PAD, -1e30).softmax(2)
        logits = self.output(self.combine(torch.cat([hidden, attention @ states], 2)))
        return F.cross_entropy(logits.flatten(0, 1), targets[:, 1:].flatten(), ignore_index=PAD)


def multiplications(batch: Batch, width: int = 64, hidden: int = 128) -> float:
    """In the matrix products of our forward pass, without padding."""
    words = int((batch.titles != PAD).sum())
    encoder = 4 * hidden * (width + hidden // 2)
    decoder = 4 * hidden * (width + hidden) + hidden * hidden + 2 * hidden * width
    attention = words / len(batch.titles) * (2 * hidden + width)
    return words * encoder + len(batch.real) * (
        decoder + attention + width * len(batch.softmax.words)
    )


def plain_titles_per_second(task: KeywordTask, batches: list[Batch], device: torch.device) -> float:
    plain = Plain(len(task.model.vocabulary)).to(device)
    steps = plain_rate(plain, batches, lambda b: plain(b.titles.to(device), b.targets.to(device)))
    return steps * len(batches[0].titles)


def main(corpus: str) -> None:
    (task, rows), rng = task_of("seq2seq-attention", Path(corpus), {}), np.random.default_rng(0)
    examples = next(rows.tables())
    shuffled = Shard.of(LocalBlocks.of([examples.drop_columns(LENGTH)]))
    batches = [task.batch(each, rng) for each in islice(shuffled.batches(64, rng), STEPS)]
    baseline = plain_titles_per_second(task, batches, CPU)
    print(f"plain, fp32: {baseline:.0f} titles/s", flush=True)
    for precision, dtype in ("fp32", torch.float32), ("bf16", torch.bfloat16):
        task.model.settings = task.settings.model_copy(update={"precision": precision})
        epoch = Loop(task).epoch(Shard.of(LocalBlocks.of([examples[:20_000]])), 1)
        rate = epoch["rows"] / epoch["seconds"]
        limit = samples_per_second(np.mean(list(map(multiplications, batches))), dtype)
        print(
            f"newsdesk, {precision}: {rate:.0f} titles/s, {rate / baseline:.1f}x, "
            f"{rate / limit:.0%} of the products' {limit:.0f}",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
