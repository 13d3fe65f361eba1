"""Any model with its training rows, without Ray and without a download."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
import torch
from torch import Tensor, nn

from keygen import KeywordGenerator
from keygen.data.corpus import read_corpus
from keygen.models import MODELS as KEYWORD_MODELS
from keygen.training.task import KeywordTask
from newsbase.runner import Blocks, LocalBlocks, LocalRunner
from newsbase.text.headlines import headlines
from newsbase.training.loop import Task
from newsrec.data.sources import open_log
from newsrec.models import MODELS
from newsrec.training.job import plan
from newsrec.training.recipe import Recipe
from newsrec.training.split import Split

TRAINED = [name for name in MODELS if name not in ("random", "popular")]
TRAINED += ["seq2seq", "seq2seq-attention", "seq2seq-copy", "hybrid"]
"""The models that the training loop has something to do for."""
WARM_UP = 2


def write_random_bert(folder: Path, **sizes: int) -> Path:
    """Write a BERT with random weights, and a vocabulary of generated headlines."""
    import transformers  # takes seconds

    tokenizer = tokenizers.BertWordPieceTokenizer()
    titles = [made.title for made in headlines(500, np.random.default_rng(0))]
    tokenizer.train_from_iterator([*titles, "zebra zebra"], vocab_size=2000, show_progress=False)
    torch.manual_seed(0)
    config = transformers.BertConfig(vocab_size=tokenizer.get_vocab_size(), **sizes)
    transformers.BertModel(config).save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def task_of(name: str, data: Path, settings: dict[str, Any]) -> tuple[Task, Blocks]:
    """Return an untrained model's task and its rows. `data` is a log or a corpus, as it needs."""
    if name in KEYWORD_MODELS:
        rows = read_corpus(data)
        generator = KeywordGenerator.start(name, KEYWORD_MODELS[name].Settings(**settings), rows)
        return KeywordTask(generator), LocalBlocks.of([generator.model.examples(rows)])
    runner = LocalRunner()
    job = plan(Split.read([open_log(data)], [], 0.1, runner), Recipe.of(name, settings), runner)
    return job.task, job.train.cache()


def plain_rate(model: nn.Module, batches: Sequence[Any], loss: Callable[[Any], Tensor]) -> float:
    """Return the steps a second of a textbook loop, in fp32. Building its batches is not timed."""
    optimizer = torch.optim.Adam(model.parameters())
    for step, batch in enumerate(batches):
        if step == WARM_UP:
            started = time.perf_counter()
        optimizer.zero_grad()
        (value := loss(batch)).backward()
        optimizer.step()
        value.item()  # waits for a GPU, as a loop that logs its loss does
    return (len(batches) - WARM_UP) / (time.perf_counter() - started)
