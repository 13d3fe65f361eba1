import numpy as np
import pytest
import torch

from benchmarks.textbook import Textbook, padded
from newsbase.layers import dropout
from newsrec.data.sources import read_logs
from newsrec.data.summary import Summary
from newsrec.models.base import click_loss, topic_loss
from newsrec.models.batches import Batch
from newsrec.ranker import Ranker
from newsrec.training.examples import click_rows
from newsrec.training.recipe import Recipe
from newsrec.training.task import RecTask
from tests.support import tiny


def started(logs, name="tanr", **more):
    articles, impressions = read_logs(logs / "train")
    settings = Recipe.of(name, tiny(name, dropout=0, **more)).settings
    ranker, training = Ranker.start(
        name, settings, articles, Summary.of(impressions, len(articles))
    )
    task = RecTask(ranker.model, training)
    return ranker.model, task.batch(click_rows(impressions, 50)[:40], np.random.default_rng(0))


def test_the_fast_path_has_the_textbooks_scores_and_gradients(logs):
    fast, batch = started(logs)
    torch.nn.init.normal_(fast.convolution.bias, std=0.1)
    slow = Textbook(len(fast.words.start), 24, 32, 16, 8, dropout=0)
    shared = {k: v for k, v in fast.state_dict().items() if "attention" in k or "bias" in k}
    shared["embedding.weight"] = fast.words.start
    shared["convolution.weight"] = fast.convolution.weight.view(3, 32, 24).permute(1, 2, 0)
    slow.load_state_dict(shared, strict=False)

    ours = fast.score(fast.encode(batch.features), batch.impressions)
    theirs = slow(*padded(batch, 50, 20)[:2])[0].flatten()
    torch.testing.assert_close(ours, theirs)
    for scores in (ours, theirs):
        click_loss(scores, batch).backward()

    def same(a, b):
        assert a.abs().max() > 0
        torch.testing.assert_close(a, b, rtol=1e-3, atol=1e-7)

    trained = fast.words.slot >= 0
    change = fast.words.change.weight.grad.to_dense()
    same(change[fast.words.slot[trained]], slow.embedding.weight.grad[trained])
    same(
        fast.convolution.weight.grad.view(3, 32, 24).permute(1, 2, 0), slow.convolution.weight.grad
    )
    for name, parameter in fast.named_parameters():
        if "attention" in name or name == "convolution.bias":
            same(parameter.grad, slow.get_parameter(name).grad)


def test_the_loss_is_equation_9(logs):
    model, batch = started(logs)
    articles = model.encode(batch.features)
    clicks = click_loss(model.score(articles, batch.impressions), batch)
    topics = topic_loss(model.topic_logits(articles), batch.topics)
    torch.testing.assert_close(model(batch), clicks + 0.2 * topics)
    torch.testing.assert_close(model(batch._replace(topics=batch.topics * 0 - 1)), clicks)


def test_tanr_basic_has_no_topic_task(logs):
    model, batch = started(logs, "tanr-basic")
    assert model.topic_logits(model.encode(batch.features)) is None


def test_without_attention_a_reader_is_the_mean_of_their_clicks(logs):
    model, batch = started(logs, word_attention=False, news_attention=False)
    articles, history = model.encode(batch.features), batch.impressions.history
    row = history.lengths.argmax()
    mean = articles["vector"][history.values[history.owner == row]].mean(0)
    torch.testing.assert_close(model.queries(articles, Batch(history, history))[row], mean)
    assert not any("attention" in name for name, _ in model.named_parameters())


def test_dropout_drops_its_rate_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = dropout(torch.ones(333, 301), 0.2, training=True)
    assert (dropped == 0).float().mean() == pytest.approx(0.2, abs=0.005)
    assert dropped.mean() == pytest.approx(1, abs=0.01)
