"""All that has to be checked and timed on a GPU, within ten minutes, without Ray or a download.

python -m benchmarks.gpu [LOGS CORPUS]

Without arguments it uses generated data, whose few distinct words flatter TANR. The transformer has
the sizes of all-MiniLM-L6-v2 and random weights. A part that fails is reported, and the next one
runs. Without a GPU, a few steps of each part run on the CPU, which only shows that the parts work.
"""

import copy
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from benchmarks.seq2seq_speed import plain_titles_per_second
from benchmarks.tasks import TRAINED, task_of, write_random_bert
from benchmarks.textbook import textbook_rate
from keygen.data import sample as keyword_sample
from keygen.models import MODELS as KEYWORD_MODELS
from newsbase.devices import CPU, best_device
from newsbase.ragged import Ragged
from newsbase.runner import Blocks, LocalBlocks
from newsbase.tensors import to_device
from newsbase.text.sentences import SentenceEncoder, encoder_files
from newsbase.training.batching import Shard
from newsbase.training.loop import Loop, Task
from newsrec.data.sample import write_sample
from newsrec.data.sources import read_logs
from newsrec.models import MODELS, scoring

DEVICE = best_device()
IS_GPU = DEVICE != CPU
SECONDS = 540
"""No part starts after this long."""
STEPS = 40 if IS_GPU else 3
BATCH_SIZES = {"tanr": [64, 512, 4096], "tanr-plm": [64, 512], "seq2seq-attention": [64, 512]}
CLICKS = 3_000_000
"""About those of MIND-large."""
MINILM = {
    "hidden_size": 384,
    "intermediate_size": 1536,
    "num_attention_heads": 12,
    "num_hidden_layers": 6,
}


def per_second(count: int, work: Callable[[], object]) -> str:
    """Time the second call. `work` must end by reading its result, which waits for the GPU."""
    work()
    started = time.perf_counter()
    work()
    return f"{count / (time.perf_counter() - started):,.0f}"


@dataclass(frozen=True)
class Parts:
    logs: Path
    corpus: Path
    small_logs: Path
    small_corpus: Path
    encoder: Path

    def _task(self, name: str, is_small: bool, **settings: Any) -> tuple[Task, Blocks]:
        logs, corpus = (
            (self.small_logs, self.small_corpus) if is_small else (self.logs, self.corpus)
        )
        known = (KEYWORD_MODELS | MODELS)[name].Settings.model_fields
        offline = {"embeddings": "random", "encoder": str(self.encoder), "training_lists": 50}
        settings |= {key: value for key, value in offline.items() if key in known}
        return task_of(name, corpus if name in KEYWORD_MODELS else logs, settings)

    def tests(self) -> None:
        file = Path(__file__).parents[1] / "tests" / "test_gpu.py"
        command = [sys.executable, "-m", "pytest", "-q", file, "-k", "not ray and not never_reads"]
        subprocess.run(command, check=True, timeout=180)

    def loss(self, name: str) -> None:
        task, rows = self._task(name, is_small=True)
        batch, losses = task.batch(next(rows.tables(32)), np.random.default_rng(0)), []
        for device, bf16 in (CPU, False), (DEVICE, False), (DEVICE, True):
            model = copy.deepcopy(task.model).to(device).eval()
            with torch.no_grad(), torch.autocast(device.type, torch.bfloat16, enabled=bf16):
                losses.append(model(to_device(batch, device)).item())
        print(
            f"{name}: loss {losses[0]:.4f} on the CPU, {losses[1]:.4f} here, {losses[2]:.4f} bf16"
        )

    def training(self, name: str) -> None:
        (task, rows), rng = self._task(name, is_small=False), np.random.default_rng(0)
        table, sizes = pa.concat_tables(rows.tables()), BATCH_SIZES[name] if IS_GPU else [4]
        some = islice(Shard.of(rows).batches(sizes[0], rng), max(STEPS // 3, 3))
        batches = [task.batch(each, rng) for each in some]
        if name in KEYWORD_MODELS:
            textbook = plain_titles_per_second(task, batches, DEVICE)
        else:
            textbook = textbook_rate(task.model, batches, DEVICE)
        print(f"{name}, textbook at batch {sizes[0]}: {textbook:,.0f} samples/s")
        for size in sizes:
            task.model.settings = task.settings.model_copy(update={"batch_size": size})
            loop = Loop(task, DEVICE)
            for steps in 2, STEPS:
                repeated = table.take(np.arange(steps * size) % len(table))
                epoch = loop.epoch(Shard.of(LocalBlocks.of([repeated])), 1)
            rate = epoch["rows"] / epoch["seconds"]
            print(
                f"{name} at batch {size}: {rate:,.0f} samples/s, {rate / textbook:.1f}x, "
                f"{CLICKS / rate:,.0f} s for {CLICKS:,}"
            )

    def encoding(self) -> None:
        titles = read_logs(self.logs)[0]["title"].to_pylist()[: 20_000 if IS_GPU else 200]
        encoder = SentenceEncoder(encoder_files(str(self.encoder), "en"))
        print(f"Sentence vectors: {per_second(len(titles), lambda: encoder(titles))} titles/s")

    def scoring(self) -> None:
        task, rows = self._task("tanr", is_small=False)
        model, features = task.model.to(DEVICE).eval(), task.articles.features
        articles = np.arange(len(features["tokens"]))

        def encode() -> dict[str, torch.Tensor]:
            return scoring.encode(model, features, articles, DEVICE)

        print(f"tanr: {per_second(len(articles), lambda: encode()['vector'].cpu())} articles/s")
        encodings, table = encode(), pa.concat_tables(rows.tables())
        lists = [Ragged.from_arrow(table[name]) for name in ("history", "candidates")]
        rate = per_second(len(table), lambda: scoring.score(model, encodings, *lists, ()))
        print(f"tanr: {rate} impressions/s")


def _parts(folder: Path, given: tuple[str, ...]) -> Parts:
    large = 20 if IS_GPU else 1
    for name, scale in ("small", 1), ("large", large):
        write_sample(folder / name, 1_000 * scale, 500 * scale, history=34)
        keyword_sample.write_sample(folder / f"{name}-titles", 600 * scale, "en", 0)
    data = map(Path, given or (folder / "large" / "train", folder / "large-titles"))
    encoder = write_random_bert(folder / "encoder", **MINILM)
    return Parts(*data, folder / "small" / "train", folder / "small-titles", encoder)


def main(*data: str) -> None:
    print(torch.cuda.get_device_name() if IS_GPU else "No GPU", f"with torch {torch.__version__}")
    end, failures = time.monotonic() + SECONDS, 0
    with tempfile.TemporaryDirectory() as folder:
        parts = _parts(Path(folder), data)
        todo = [(parts.training, name) for name in BATCH_SIZES]
        todo += [(parts.encoding,), (parts.scoring,), (parts.tests,)]
        for part, *arguments in [*todo, *((parts.loss, name) for name in TRAINED)]:
            try:
                if time.monotonic() > end:
                    raise TimeoutError(f"There was no time for {part.__name__} {arguments}.")
                part(*arguments)
            except Exception:
                failures += 1
                traceback.print_exc(limit=-6)
            sys.stdout.flush()
    sys.exit(f"{failures} parts failed." if failures else 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
