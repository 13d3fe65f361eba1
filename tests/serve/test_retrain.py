"""`rec retrain`, against a server whose readers are generated."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from newsbase.errors import InputError
from newsrec.data.sources import read_logs
from pipelines import rec
from pipelines.stages.rec import duel, retrain
from serve import demo_traffic
from serve.exporting import export_logs
from serve.settings import ServeSettings
from serve.store import tables
from serve.store.database import Database

QUICK = {"epochs": 1, "lists": 50, "training_lists": 200}


@pytest.fixture
def server(replica, sqlite, logs):
    return replica(sqlite, articles=logs / "test")


@pytest.fixture
def busy(server, monkeypatch):
    """The same server after a day of traffic, with no experiment running."""
    monkeypatch.setattr(demo_traffic, "VISITS_PER_STEP", 9)
    monkeypatch.setattr(duel, "LISTS", 100)
    demo_traffic.add_traffic(server.database, ServeSettings())
    server.post("/rec/rollback")
    return server


def state(server):
    return server.call("GET", "/rec/models")


def stored_models(server):
    return {row.model for row in server.database.rows(sa.select(tables.model_files.c.model))}


def test_a_candidate_is_tested_and_then_promoted_or_rolled_back(
    busy, sqlite, newsdesk, monkeypatch, tmp_path
):
    # Training must go on from what was deployed, and not from what the server started with.
    rec.export(tmp_path / "logs", store=sqlite)
    rec.train(articles=tmp_path / "logs", out=tmp_path / "zero", encoder="words")
    serving = rec.deploy(tmp_path / "zero", url=busy.url).version
    options = {"store": sqlite, "url": busy.url, "scratch": tmp_path / "scratch"}
    first = rec.retrain(**options, **QUICK)
    assert (first.decision, first.serving, first.figures.keys()) == (
        "testing",
        serving,
        {"all", "unprompted"},
    )
    assert retrain.models.manifest_of(busy.database, first.candidate)["continued_from"] == serving
    assert state(busy)["challenger"]["version"] == first.candidate
    assert not list((tmp_path / "scratch").iterdir())
    assert "Too early" in newsdesk("rec", "retrain", "--store", sqlite, "--url", busy.url)

    with busy.database.transaction() as connection:
        for arm, (readers, clicks) in enumerate([(4000, 400), (1000, 200)]):
            sums = readers, 10 * readers, clicks, 100 * readers, clicks, 10 * clicks, readers
            connection.execute(tables.trials.insert().values((2 * first.experiment + arm, *sums)))
    assert rec.retrain(**options).decision == "declined"  # too little has happened since
    assert state(busy)["serving"]["version"] == first.candidate
    decisions = [each["decision"] for each in state(busy)["decisions"]]
    assert decisions == ["declined", "promoted", "waiting", "testing"]


def test_a_failure_leaves_the_server_as_it_was_and_is_recorded(busy, sqlite, monkeypatch):
    def deploy_another(found):
        busy.post("/rec/deploy", model="popular")
        return "deployed", "It is better."

    monkeypatch.setattr(retrain, "decide", deploy_another)
    with pytest.raises(InputError, match="no longer serves"):
        rec.retrain(store=sqlite, url=busy.url, **QUICK)
    assert state(busy)["serving"]["name"] == "popular"
    assert state(busy)["decisions"][0]["decision"] == "failed"
    assert len(stored_models(busy)) == 2


def test_two_rounds_at_once_do_not_collide(server, sqlite, monkeypatch):
    inside, go_on = threading.Event(), threading.Event()

    def slowly(*arguments, **options):
        inside.set()
        assert go_on.wait(30)
        return export_logs(*arguments, **options)

    monkeypatch.setattr(retrain, "export_logs", slowly)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(rec.retrain, store=sqlite, url=server.url)
        assert inside.wait(30)
        assert rec.retrain(store=sqlite, url=server.url).decision == "skipped"
        go_on.set()
    assert "0 new impressions" in first.result().reason
    server.post("/rec/deploy", model="popular", share=0.1)
    assert "Someone else's" in rec.retrain(store=sqlite, url=server.url).reason


def test_every_outlives_a_failure_and_then_waits_its_period(server, sqlite, monkeypatch):
    pauses, failures = [], [OSError("disk full")]

    def export(*arguments, **options):
        if failures:
            raise failures.pop()
        return export_logs(*arguments, **options)

    class Clock:
        time = time.time

        def sleep(seconds):
            pauses.append(seconds)
            if len(pauses) == 2:
                raise KeyboardInterrupt

    monkeypatch.setattr(retrain, "export_logs", export)
    monkeypatch.setattr(retrain, "time", Clock)
    with pytest.raises(KeyboardInterrupt):
        rec.retrain(store=sqlite, url=server.url, every="24h")
    assert pauses == [900, pytest.approx(86_400, abs=60)]
    assert [each["decision"] for each in state(server)["decisions"]] == ["declined", "failed"]
    with pytest.raises(InputError, match="--every takes"):
        rec.retrain(store=sqlite, every="daily")


@pytest.mark.parametrize(
    ("at_all", "unprompted", "decision"),
    [
        ((0.01, 0.03), None, "deployed"),
        ((-0.5, -0.4), (0.01, 0.03), "testing"),
        ((-0.5, -0.4), None, "testing"),
        ((-0.01, 0.01), (-0.01, 0.01), "testing"),
        ((-0.5, -0.4), (-0.03, -0.01), "declined"),
    ],
)
def test_each_kind_of_click_is_trusted_only_against_its_bias(at_all, unprompted, decision):
    leads = {"all": at_all, "unprompted": unprompted}
    figures = {"clicks": 999, "candidate": 0.3, "serving": 0.3}
    found = {kind: figures | {"lead": lead} for kind, lead in leads.items() if lead}
    assert retrain.decide(found)[0] == decision


def test_a_lean_export_leaves_out_old_articles_that_nobody_names(replica, sqlite, tmp_path):
    server, old = replica(sqlite), {"title": "Old", "published": "2020-01-01T00:00:00Z"}
    posted = [old | {"id": "read"}, old | {"id": "unread"}, {"id": "new", "title": "New"}]
    server.post("/rec/articles", articles=posted)
    server.post("/rec/events", events=[{"id": "1", "user": "u", "clicked": ["read"]}])
    export_logs(
        Database(sqlite), tmp_path / "logs", round(time.time() * 1000) - 60_000, is_lean=True
    )
    assert read_logs(tmp_path / "logs")[0]["id"].to_pylist() == ["new", "read"]
    with pytest.raises(InputError, match="real readers"):
        demo_traffic.add_traffic(server.database, ServeSettings())
