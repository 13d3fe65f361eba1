"""The two runners keep one contract, give equal results, and are chosen as the docs say."""

from unittest import mock

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from keygen import KeywordGenerator
from newsbase.runner import LocalRunner, boxed
from newsrec.data.sources import LogSource, open_log
from newsrec.ranker import Ranker
from pipelines import InputError, keywords, rec
from pipelines.runtime.choice import runner_for
from pipelines.runtime.runner import RayRunner
from tests.support import as_long_form, edited, tiny


def assert_close(ours, theirs):
    if isinstance(ours, dict):
        assert ours.keys() == theirs.keys()
        for key in ours:
            assert_close(ours[key], theirs[key])
    elif isinstance(ours, list):
        assert_close(dict(enumerate(ours)), dict(enumerate(theirs)))
    else:
        assert ours == pytest.approx(theirs, abs=1e-5)


@pytest.mark.parametrize("filled", [(), (1, 3)], ids=["none", "some"])
def test_every_operation_takes_empty_blocks(address, filled):
    def read(number):
        return [pa.table({"key": [number % 2, 2], "value": [number, -number]})]

    def total(group):
        return [boxed((group["key"][0].as_py(), len(group)))]

    runner = RayRunner() if address else LocalRunner()
    blocks = runner.read(range(5), read).filter(lambda b: np.isin(np.abs(b["value"]), filled))
    assert sorted(blocks.map_groups("key", total, 2).unboxed()) == [(1, 2), (2, 2)][: len(filled)]
    ordered = [block["value"].to_pylist() for block in blocks.merge().sort("value").tables(3)]
    assert ordered == ([[-3, -1, 1], [3]] if filled else [])
    assert sum(blocks.union(blocks).gather(len)) == 4 * len(filled)


@pytest.fixture(scope="module")
def in_time_order(logs, tmp_path_factory):
    """A log in long form, with a file per day, so that a period leaves whole blocks empty."""
    folder = tmp_path_factory.mktemp("ordered")
    long = as_long_form(logs / "train/behaviors.tsv").sort("time", maintain_order=True)
    long.with_columns(day=pl.col("time").dt.date()).write_parquet(folder, partition_by="day")
    return {"logs": folder, "articles": logs / "train"}


def test_a_period_is_prepared_evaluated_and_predicted_alike(
    ray_session, in_time_order, rec_model, tmp_path
):
    period = in_time_order | {"since": "2026-01-07", "until": "2026-01-08"}

    def results(address):
        summary = rec.prepare(**period, out=tmp_path / "data", address=address)
        rec.predict(rec_model(), tmp_path / "data", out=tmp_path / "ranks", address=address)
        report = rec.evaluate(rec_model(), tmp_path / "data", address=address)
        return summary, (tmp_path / "ranks").read_text(), report.to_dict()

    here, on_ray = results(None), results("local")
    assert 150 < here[0].impressions < 250
    assert here[:2] == on_ray[:2]
    assert_close(here[2], on_ray[2])


def test_a_period_without_impressions_says_so(address, in_time_order, tmp_path):
    with pytest.raises(InputError, match=r"\(in this period\) has no impressions"):
        rec.prepare(**in_time_order, until="2026-01-01", out=tmp_path / "data", address=address)


def assert_trained_alike(here, on_ray, load):
    """`load` gives a model's weights by the name of its folder."""
    assert here.best_epoch == on_ray.best_epoch > 0  # or these would be the starting weights
    losses = ([epoch["loss"] for epoch in run.epochs] for run in (here, on_ray))
    np.testing.assert_allclose(*losses, rtol=1e-4)
    ours, theirs = load("here"), load("ray")
    assert ours.keys() == theirs.keys()
    for name in ours:
        np.testing.assert_allclose(ours[name], theirs[name], atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "more"), [("tanr", {}), ("tanr-live", {}), ("tanr-live", {"live": False})]
)
def test_a_recommender_is_trained_alike(ray_session, in_time_order, tmp_path, model, more):
    options = in_time_order | tiny(model, epochs=2, **more) | {"model": model, "refit": True}
    options |= {"until": "2026-01-10", "workers": 1}
    here = rec.train(out=tmp_path / "here", **options)
    on_ray = rec.train(out=tmp_path / "ray", address="local", **options)
    assert_trained_alike(here, on_ray, lambda name: Ranker.load(tmp_path / name).model.state_dict())
    counts = (Ranker.load(tmp_path / name).counts.counts for name in ("here", "ray"))
    for ours, theirs in zip(*(each.tables.values() for each in counts), strict=True):
        later = max(ours.origin, theirs.origin)
        np.testing.assert_allclose(ours.at(later), theirs.at(later), rtol=1e-4, atol=1e-4)


@pytest.mark.slow
def test_a_keyword_model_is_trained_and_run_alike(ray_session, corpus, tmp_path):
    def results(name, address):
        model, out = tmp_path / name, tmp_path / f"{name}.jsonl"
        options = {"encoder": "words", "epochs": 2, "precision": "fp32", "workers": 1}
        trained = keywords.train(corpus, out=model, address=address, **options)
        keywords.generate(tmp_path / "here", corpus, out=out, address=address)
        report = keywords.evaluate(tmp_path / "here", corpus, address=address)
        return trained, pl.read_ndjson(out).drop("scores").rows(), report

    def weights(name):
        return KeywordGenerator.load(tmp_path / name).model.state_dict()

    here, on_ray = results("here", None), results("ray", "local")
    assert_trained_alike(here[0], on_ray[0], weights)
    assert here[1] == on_ray[1]
    assert_close(here[2].to_dict(), on_ray[2].to_dict())


def test_ray_is_chosen_by_an_address_by_workers_and_by_size(ray_session, logs, monkeypatch):
    source = open_log(logs / "test")

    def chosen(sources=(source,), address=None, workers=None):
        with runner_for(sources, address, workers) as runner:
            return type(runner)

    monkeypatch.setattr(LogSource, "SMALL_BYTES", source.size)
    assert chosen() == chosen(workers=1) == LocalRunner
    assert chosen(address="local") == chosen(workers=2) == chosen([source, source]) == RayRunner
    with pytest.raises(InputError, match="9999 workers are too many"):
        chosen(workers=9999)
    monkeypatch.setenv("RAY_ADDRESS", "local")
    assert chosen() == RayRunner


def test_mistakes_are_reported_before_ray_starts(logs, corpus, rec_model, tmp_path):
    (tmp_path / "log.csv").write_text("user_id,when,article_id\nu,2026-01-05,N1\n")
    (tmp_path / "tags.csv").write_text("title,labels\nRain,weather\n")
    broken = edited(
        logs / "test", tmp_path / "broken", lambda r: [*r[:9], [*r[9][:2], "?", *r[9][3:]]]
    )
    out = {"out": tmp_path / "out", "address": "local"}
    for call, message in [
        (lambda: rec.train(tmp_path / "log.csv", articles=logs / "test", **out), "column 'time'"),
        (lambda: rec.prepare(broken, **out), "line 10: '.' is not a time"),
        (lambda: rec.train(logs / "test", valid=broken, **out), "line 10"),
        (lambda: rec.tune(logs / "test", search="grid", **out), "A grid needs a list"),
        (lambda: rec.compare(logs / "test", tmp_path / "nowhere", **out), "does not exist"),
        (lambda: rec.prepare(logs / "test", since="soon", **out), "'soon' is not a time"),
        (lambda: rec.prepare(logs / "test", out=rec_model(), address="local"), "holds a"),
        (
            lambda: keywords.train(tmp_path / "tags.csv", model="hybrid", **out),
            "no column 'keywords'",
        ),
        (lambda: keywords.tune(corpus, valid=tmp_path / "tags.csv", **out), "no column"),
    ]:
        with (
            mock.patch("pipelines.runtime.session.session", side_effect=AssertionError),
            pytest.raises(InputError, match=message),
        ):
            call()


def test_separate_clicks_and_rows_per_keyword_are_joined_alike(ray_session, logs, tmp_path):
    long = as_long_form(logs / "train" / "behaviors.tsv")
    tables = {"articles": logs / "train" / "news.tsv"}
    whole = rec.prepare(long, out=tmp_path / "whole", **tables)
    clicks = long.filter("clicked")
    tables["clicks"] = clicks.select("impression_id", "article_id")
    tables["views"] = clicks.select("user_id", "time", "article_id")
    titles = pl.DataFrame({"title": ["Rain", "Sun", "Rain"], "keyword": ["wet", "dry", "cold"]})
    for address in None, "local":
        joined = rec.prepare(long.drop("clicked"), out=tmp_path / "a", address=address, **tables)
        assert joined.skipped["repeated_views"] == len(clicks)
        assert joined.model_copy(update={"skipped": whole.skipped}) == whole
        summary = keywords.prepare(titles, out=tmp_path / "b", address=address)
        assert summary.usable == 2
