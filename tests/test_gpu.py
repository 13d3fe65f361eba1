"""A training step must not make a GPU wait for the host, or the host for a GPU."""

from unittest import mock

import numpy as np
import pyarrow.compute as pc
import pytest
import torch

from keygen import KeywordGenerator
from keygen.data.corpus import read_corpus
from keygen.models import MODELS as KEYWORD_MODELS
from keygen.training.task import KeywordTask
from newsbase.runner import LocalRunner
from newsbase.tensors import to_device
from newsbase.training.optimizer import optimizers_for
from newsrec.data.sources import open_log
from newsrec.models import MODELS
from newsrec.training.job import plan
from newsrec.training.recipe import Recipe
from newsrec.training.split import Split
from tests.support import tiny

NAMES = [name for name in MODELS if name not in ("random", "popular")]
NAMES += ["seq2seq", "seq2seq-attention", "seq2seq-copy", "hybrid"]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.fixture(params=NAMES)
def step(request, logs, corpus, hub_model):
    """A model and one batch."""
    name, rng = request.param, np.random.default_rng(0)
    if name in KEYWORD_MODELS:
        rows = read_corpus(corpus, part="test")
        values = {"encoder": str(hub_model)} if name == "hybrid" else {}
        task = KeywordTask(
            KeywordGenerator.start(name, KEYWORD_MODELS[name].Settings(**values), rows)
        )
        examples = task.model.examples(rows)
        if name == "hybrid":  # transformers reads the mask of a batch that has padding
            examples = examples.filter(pc.field("length") == examples["length"][0])
        return task.model.train(), task.batch(examples, rng)
    runner = LocalRunner()
    split = Split.read([open_log(logs / "test")], [], 0.1, runner)
    job = plan(split, Recipe.of(name, tiny(name)), runner)
    return job.task.model.train(), job.task.batch(next(job.train.tables(60)), rng)


def test_a_step_never_reads_a_tensors_values(step):
    """The meta device has shapes but no values, and takes the branches that a GPU would."""
    meta = torch.device("meta")
    with (
        mock.patch.object(torch.Tensor, "pin_memory", lambda tensor: tensor),
        mock.patch("torch.autocast"),
        mock.patch("torch.is_autocast_enabled", return_value=False),
    ):
        model = step[0].to(meta)
        model(to_device(step[1], meta)).backward()
    optimizers_for(model)[1].step()  # the first is torch's own
    # DistributedDataParallel requires this of every weight.
    assert all(
        each.grad.layout == torch.strided for each in model.parameters() if each.requires_grad
    )


@needs_gpu
def test_a_step_in_bf16_on_cuda_never_synchronises(step):
    model, batch = step[0].cuda(), to_device(step[1], torch.device("cuda"))
    optimizers = optimizers_for(model)
    torch.cuda.set_sync_debug_mode("error")
    try:
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(batch)
        loss.backward()
        for optimizer in optimizers:
            optimizer.step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()


@needs_gpu
def test_ray_train_chooses_the_gpus(newsdesk, logs, tmp_path):
    command = "rec", "train", logs / "train", "--set", "encoder=words", "--out", tmp_path, "--json"
    assert newsdesk(*command, "--address", "local")["workers"] == torch.cuda.device_count()
