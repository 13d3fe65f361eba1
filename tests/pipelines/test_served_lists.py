"""Judging and learning the served list, on logs with a planted answer."""

import json
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from newsbase.reading import Reading
from newsrec import Recommender
from newsrec.data.schema import article_keys
from newsrec.data.sources import read_logs
from newsrec.models.base import Question
from newsrec.ranker import Ranker
from pipelines import InputError, rec
from tests.support import tiny

START = datetime(2026, 1, 5, tzinfo=UTC)
ARTICLES = pl.DataFrame({"id": range(200), "title": [f"story{n} word{n}" for n in range(200)]})
SPLIT = START + timedelta(hours=9)


@pytest.fixture(scope="module")
def clicks():
    """Each reader opens one of 100 articles, and next the one that always follows it."""
    rows = []
    for reader, first in enumerate(np.random.default_rng(0).integers(100, size=1200).tolist()):
        time = START + timedelta(seconds=30 * reader)
        rows += [(reader, time, first), (reader, time + timedelta(seconds=7), 100 + first)]
    return pl.DataFrame(rows, ["user_id", "time", "article_id"], orient="row")


@pytest.fixture(scope="module")
def trained(clicks, tmp_path_factory):
    folder = tmp_path_factory.mktemp("follows")
    settings = tiny("tanr-live", epochs=1, lists=100, training_lists=400)
    return folder, rec.train(clicks, articles=ARTICLES, until=SPLIT, out=folder, **settings)


def test_the_model_learns_what_is_read_next_and_most_read_does_not(trained, clicks):
    folder, training = trained
    report = rec.evaluate(folder, clicks, articles=ARTICLES, since=SPLIT)
    for each in training, report:
        assert each.catalogue.hit10 > 0.9 > 0.3 > each.baselines["most_read"].hit10
        assert each.baselines["most_read"].intervals["lead_in_hit@10"][0] > 0.5
        assert each.catalogue.shortlist_recall >= each.catalogue.hit10
        assert each.catalogue.newcomers_hit10 < 0.3
    assert report.baselines["most_read"].half_life == training.baselines["most_read"].half_life
    for name in "hit@10", "mrr@10", "coverage", "variety":
        low, high = report.catalogue.intervals[name]
        assert 0 < low <= report.to_dict()["catalogue"][name] <= high
    assert report.auc > report.baselines["untrained"].auc + 0.1
    manifest = json.loads((folder / "manifest.json").read_text())
    assert {"read_next_3d", "attention", "times_seen"} < set(manifest["signals"])


def test_the_judged_lists_are_those_of_a_recommender(trained, clicks):
    """Random second clicks make the figures depend on every place of every list."""
    others = 100 + np.random.default_rng(1).integers(100, size=len(clicks))
    clicks = clicks.with_columns(
        article_id=pl.when(pl.col("article_id") < 100).then("article_id").otherwise(others)
    )
    articles = ARTICLES.with_columns(published=START - pl.duration(minutes=pl.col("id")))
    report = rec.evaluate(trained[0], clicks, articles=articles, since=SPLIT, lists=10_000)
    recommender, ranks = Recommender.load(trained[0], articles), []
    recommender.observe(clicks)
    for user, time, article in clicks.filter(pl.col("time") >= SPLIT).rows()[1::2]:
        listed = [int(item.id) for item in recommender.recommend(user=user, at=time)]
        ranks.append(1 + listed.index(article) if article in listed else np.inf)
    assert report.catalogue.clicks == len(ranks) == 120
    assert 0 < report.catalogue.mrr10 == pytest.approx(np.mean(1 / np.array(ranks)))


def test_a_model_that_loses_to_a_baseline_is_told_so(newsdesk, rec_model, tmp_path):
    logs = rec.sample(tmp_path, impressions=3500, articles=800).test
    text = newsdesk("rec", "evaluate", rec_model("random"), logs)
    assert "The model loses to a plain most-read list: AUC is" in text
    assert "hit@10" in text
    report = rec.evaluate(rec_model("tanr"), logs, lists=0)
    assert report.catalogue is None
    assert report.auc > report.baselines["untrained"].auc


def test_the_network_is_used_only_for_a_clear_gain(trained, tmp_path):
    """Newcomers click the newer article and others the older: no weight can say that."""
    rng = np.random.default_rng(0)
    articles = ARTICLES.with_columns(published=START - pl.duration(hours=pl.col("id")))
    rows = []
    for number in range(3000):
        newer, older = sorted(rng.choice(200, 2, replace=False).tolist())
        history, labels = ("", (1, 0)) if number % 2 else ("0 1 2", (0, 1))
        shown = f"{newer}-{labels[0]} {older}-{labels[1]}"
        rows.append((START + timedelta(seconds=number), history, shown))
    log = pl.DataFrame(rows, ["time", "history", "candidates"], orient="row")
    settings = tiny("tanr-live", signals="age,history_length", training_lists=0)
    assert rec.train(log, articles=articles, out=tmp_path, **settings).validation.auc > 0.85
    assert Ranker.load(tmp_path).model.gates.tolist() == [1, 0]
    assert not Ranker.load(trained[0]).model.gates[Question.SHOWN]


def test_signals_are_chosen_by_name_or_group(logs, tmp_path):
    options = tiny("tanr-live", epochs=1, hidden_size=0)
    rec.train(logs / "test", out=tmp_path, signals="-history,-age", **options)
    signals = Ranker.load(tmp_path).model.signals
    assert "read_share_1h" in signals
    assert not {"age", "attention"} & set(signals)
    with pytest.raises(InputError, match="'clicks' is no signal"):
        rec.train(logs / "test", out=tmp_path, signals="clicks", **options)


def test_the_articles_of_a_validation_log_do_not_count_as_seen(planted, tmp_path):
    rec.train(planted[0], valid=planted[1], out=tmp_path, **tiny("tanr-live", epochs=1))
    train, valid = (article_keys(read_logs(each)[0]) for each in planted)
    seen = Ranker.load(tmp_path).seen
    assert len(seen) > 200
    assert not np.isin(np.setdiff1d(valid, train), seen).any()


def test_a_row_from_the_future_is_refused_by_line(clicks, tmp_path):
    stray = clicks[:1].with_columns(time=datetime(2137, 1, 1, tzinfo=UTC))
    pl.concat([clicks[:5], stray]).write_csv(tmp_path / "log.csv")
    (problem,) = rec.check(tmp_path / "log.csv", articles=ARTICLES).problems
    assert "line 7: the time 2137-01-01" in problem
    with pytest.raises(InputError, match="line 7"):
        rec.train(tmp_path / "log.csv", articles=ARTICLES, out=tmp_path / "model")


def test_placement_and_context_are_read_from_a_log(clicks):
    def contexts(**columns):
        log = clicks[:2].with_columns(**{name: pl.Series(each) for name, each in columns.items()})
        found = read_logs(log, Reading(articles=ARTICLES))[1].sort_by("time")["context"]
        return [text and json.loads(text) for text in found.to_pylist()]

    assert contexts(placement=["Top ", None], device_type=[1.0, None]) == [
        {"placement": "top", "device": "1"},
        None,
    ]
    assert contexts(context=['{"paid": true}', "uk"]) == [{"paid": "true"}, {"context": "uk"}]
    assert contexts(context=[{"region": "uk"}] * 2) == [{"region": "uk"}] * 2
    with pytest.raises(InputError, match="row 1: bad context"):
        contexts(context=["", "{oops"])
