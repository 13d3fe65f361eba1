"""A training step must not make a GPU wait for the host, or the host for a GPU."""

from unittest import mock

import numpy as np
import pytest
import torch

from benchmarks.tasks import TRAINED, task_of
from keygen import KeywordGenerator
from keygen.models import MODELS as KEYWORD_MODELS
from newsbase.tensors import to_device
from newsbase.training.optimizer import optimizers_for
from newsrec.data.readers.articles import read_articles
from newsrec.ranker import Ranker
from tests.support import tiny

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.fixture(params=TRAINED)
def step(request, logs, corpus, hub_model):
    """A model and one batch."""
    if (name := request.param) in KEYWORD_MODELS:
        settings = {"encoder": str(hub_model)} if name == "hybrid" else {}
        task, rows = task_of(name, corpus / "test.jsonl", settings)
    else:
        task, rows = task_of(name, logs / "test", tiny(name))
    return task.model.train(), task.batch(next(rows.tables(60)), np.random.default_rng(0))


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
def test_a_recommender_encodes_and_a_tagger_generates_as_on_the_cpu(
    rec_model, keyword_model, logs, monkeypatch
):
    ranker, articles = Ranker.load(rec_model("tanr")), read_articles(logs / "test")
    on_cpu = ranker.encode(articles)
    monkeypatch.setattr("newsrec.ranker.MANY_ARTICLES", 1)
    torch.testing.assert_close(ranker.encode(articles), on_cpu, atol=1e-2, rtol=0)
    generator = KeywordGenerator.load(keyword_model())
    (on_cpu,) = generator.generate(["央行下调利率"], 1)
    assert generator.on_best_device().generate(["央行下调利率"], 1)[0][0].text == on_cpu[0].text


@needs_gpu
def test_ray_train_chooses_the_gpus(newsdesk, logs, tmp_path):
    command = "rec", "train", logs / "train", "--set", "encoder=words", "--out", tmp_path, "--json"
    assert newsdesk(*command, "--address", "local")["workers"] == torch.cuda.device_count()
