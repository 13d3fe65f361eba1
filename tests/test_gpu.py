"""A training step must not make a GPU wait for the host, or the host for a GPU."""

import numpy as np
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode

from keygen import KeywordGenerator, local
from keygen.models import MODELS as KEYWORD_MODELS
from keygen.task import KeywordTask
from newsbase.tensors import to_device
from newsrec import local as rec
from newsrec.batches import click_rows
from newsrec.live import Counts
from newsrec.ranker import Ranker
from newsrec.recipe import Recipe
from newsrec.replay import Replay
from newsrec.schema import milliseconds
from newsrec.summary import Summary
from tests.support import tiny

NAMES = ["tanr", "tanr-live", "cnn", "dkn", "dssm", "libfm", "deepfm"]
NAMES += ["seq2seq-attention", "seq2seq-copy", "hybrid"]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.fixture(params=NAMES)
def step(request, logs, corpus):
    """A model and one batch."""
    name, rng = request.param, np.random.default_rng(0)
    if name in KEYWORD_MODELS:
        rows = local.read(corpus, part="test")
        task = KeywordTask(KeywordGenerator.start(name, KEYWORD_MODELS[name].Settings(), rows))
        return task.model.train(), task.batch(task.model.examples(rows), rng)
    articles, impressions = rec.read_logs(logs / "test")
    summary = Summary.of(impressions, len(articles))
    task = Ranker.start(name, Recipe.of(name, tiny(name)).settings, articles, summary)[1]
    replayed = Replay(milliseconds(articles["published"]), 0).run(impressions[:20], Counts.empty())
    return task.model.train(), task.batch(click_rows(replayed, 50), rng)


def test_a_step_never_reads_a_tensors_values(step):
    """Fake tensors have shapes but no values, so this needs no GPU."""
    model, batch = step
    with FakeTensorMode(allow_non_fake_inputs=True):
        assert model(batch).shape == ()


@needs_gpu
def test_a_step_in_bf16_on_cuda_never_synchronises(step):
    model, batch = step[0].cuda(), to_device(step[1], torch.device("cuda"))
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    torch.cuda.set_sync_debug_mode("error")
    try:
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(batch)
        loss.backward()
        optimizer.step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()


@needs_gpu
def test_ray_train_chooses_the_gpus(newsdesk, logs, tmp_path):
    command = "rec", "train", logs / "train", "--set", "encoder=words", "--out", tmp_path, "--json"
    assert newsdesk(*command)["workers"] == torch.cuda.device_count()
