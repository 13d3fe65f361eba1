"""Experiments and statistics, through the API."""

import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa

from newsbase.errors import InputError
from pipelines import rec
from serve.list_ids import Origin, new_list_id
from serve.store import tables
from tests.support import eventually, tiny

USERS = [f"u{n}" for n in range(60)]


def ago(**span):
    return (datetime.now(UTC) - timedelta(**span)).isoformat()


def arms(server):
    return [server.post("/rec/recommend", user=user, k=1)["model"] for user in USERS]


def health(server):
    found = server.call("GET", "/rec/health")
    return found["name"], found.get("challenger")


def test_readers_keep_their_arm_on_every_replica_until_a_promotion(replica, store, logs, newsdesk):
    first, second = replica(store, articles=logs / "test"), replica(store)
    started = newsdesk("deploy", "popular", "--share", 0.5, "--url", first.url, "--json")
    eventually(lambda: health(second) == ("tanr-live", started["challenger"]))
    assigned = arms(first)
    assert assigned == arms(second) == arms(replica(store))
    assert 10 < assigned.count(started["challenger"]) < 50
    assert [
        first.post("/rec/score", user=user, candidates=["N1"])["model"] for user in USERS
    ] == assigned
    assert rec.deploy("popular", share=0.5, url=second.url).challenger == started["challenger"]
    with pytest.raises(InputError, match="An experiment is running"):
        rec.deploy("popular", share=0.2, url=second.url)
    with ThreadPoolExecutor() as pool:  # a failed request would raise
        asking = [pool.submit(arms, each) for each in (first, second) * 2]
        for _ in range(2):
            assert rec.deploy(promote=True, url=second.url).version == started["challenger"]
        assert all(each.result() for each in asking)
    eventually(lambda: health(first) == ("popular", None))
    assert first.call("GET", "/rec/models")["experiments"][0]["outcome"] == "promoted"
    assert rec.deploy(rollback=True, url=first.url).version == started["version"]
    with pytest.raises(InputError, match="No experiment"):
        rec.deploy(promote=True, url=first.url)


def test_a_rollback_ends_only_the_experiment_and_drops_its_model(
    replica, store, rec_model, tmp_path
):
    server = replica(store)
    server.post("/rec/deploy", model="popular")
    server.post("/rec/deploy", 422, model=str(tmp_path), share=0.1)
    server.post("/rec/deploy", 422, model=str(rec_model("tanr")), share=0.1, replacing="other")
    challenger = server.post("/rec/deploy", model=str(rec_model("tanr")), share=0.1)["challenger"]
    undo = server.call("GET", "/rec/rollback")
    for _ in range(2):
        server.post("/rec/rollback", undo=undo)
        assert health(server) == ("popular", None)
    assert not server.database.rows(sa.select(tables.model_files).filter_by(model=challenger))


def test_a_challenger_scores_as_it_would_alone_on_the_same_state(replica, sqlite, logs, tmp_path):
    rec.train(logs / "test", out=(model := tmp_path / "other"), **tiny("tanr-live", epochs=1))
    server, draw = replica(sqlite, articles=logs / "test"), random.Random(0)
    ids = [f"N{n}" for n in range(1, 30)]
    events = [
        {
            "id": n,
            "user": USERS[n % 20],
            "time": ago(minutes=200 - n),
            "shown": (shown := draw.sample(ids, 4)),
        }
        | {"clicked": shown[:1]}
        for n in range(150)
    ]
    server.post("/rec/events", events=events)
    challenger = server.post("/rec/deploy", model=str(model), share=0.999)["challenger"]
    server.post("/rec/articles", articles=[{"id": "new", "title": "Harbor Falcons win"}])
    asked = {"user": USERS[arms(server).index(challenger)], "candidates": [*ids, "new"]}
    beside = server.post("/rec/score", **asked)["scores"]
    assert server.post("/rec/recommend", user=asked["user"], explain=True)["items"][0]["reasons"]
    server.post("/rec/promote")
    assert beside == pytest.approx(server.post("/rec/score", **asked)["scores"], abs=0.05)


def test_stats_count_each_exposure_and_click_once_in_any_order(replica, store):
    server, draw = replica(store), random.Random(0)
    top, side = (new_list_id(Origin("m1", placement)) for placement in ("top", "side"))
    then, now = "2026-01-01T10:30:00Z", "2026-01-01T11:10:00Z"
    parts = [
        {"id": top, "time": then, "shown": ["a", "b"]},
        {"id": top, "time": then, "shown": ["b", "c"]},
        {"id": top, "time": now, "clicked": ["a"]},
        {"id": side, "time": now, "clicked": ["d"]},
        {"id": "own", "time": now, "shown": ["a", "b"], "clicked": ["b"], "placement": "top"},
        {"id": "view", "time": now, "clicked": ["e"]},
    ]
    for part in draw.sample(parts * 2, 12):
        server.post("/rec/events", events=[part | {"user": "u"}])

    def stats(query):
        rows = server.call("GET", f"/rec/stats?since=2026-01-01T10:45&{query}")["rows"]
        names = "hour", "model", "placement", "lists", "exposures", "clicks", "page_views"
        return {tuple(row[name] for name in names if name in row) for row in rows}

    assert stats("") == {
        ("2026-01-01T10:00:00Z", "m1", "top", 1, 3, 1, 0),
        ("2026-01-01T11:00:00Z", "m1", "side", 1, 1, 1, 0),
        ("2026-01-01T11:00:00Z", None, "top", 1, 2, 1, 0),
        ("2026-01-01T11:00:00Z", None, None, 0, 0, 0, 1),
    }
    assert stats("by=model") == {("m1", 2, 4, 2, 0), (None, 1, 2, 1, 1)}
    assert stats("by=&until=2026-01-01T11:00") == {(1, 3, 1, 0)}
    assert server.call("GET", "/rec/stats")["total"]["click_rate"] is None


def test_the_verdict_counts_readers_and_a_lost_arm_is_a_warning(replica, store):
    server, draw = replica(store), random.Random(0)
    server.post("/rec/deploy", model="popular", share=0.5)
    engine = server.slots["rec"].engine

    def visit(users, rates):
        events = []
        for user in users:
            arm, origin = engine.origin(user, "top")
            if rates[arm] is not None:
                shown = {"id": new_list_id(origin), "user": user, "shown": list("abcde")}
                events += [shown | {"shown": [], "clicked": ["a"]}] * (
                    draw.random() < rates[arm]
                ) + [shown]
        server.post("/rec/events", events=events)
        return server.call("GET", "/rec/stats")["experiment"]

    assert visit(USERS * 2, [0.3, 0.8])["verdict"] == "too early"
    report = visit([f"u{n}" for n in range(480)], [0.3, 0.8])
    both = [report[arm] for arm in ("control", "challenger")]
    assert [sum(arm[name] for arm in both) for name in ("readers", "lists", "exposures")] == [
        480,
        600,
        3000,
    ]
    assert report["verdict"] == "better" and "The challenger is better" in report["summary"]
    assert server.call("GET", "/rec/users/u1")["experiments"][0]["exposures"] == 15
    assert visit([f"v{n}" for n in range(700)], [0.3, None])["verdict"] == "invalid"
    warnings = server.call("GET", "/rec/stats/overview")["warnings"]
    assert any("should have 50.0%" in each["text"] for each in warnings)


def test_the_overview_warns_in_plain_words(replica, sqlite):
    server = replica(sqlite)

    def warned():
        return {each["about"] for each in server.call("GET", "/rec/stats/overview")["warnings"]}

    assert warned() == {"no events", "no articles"}
    server.post("/rec/articles", articles=[{"id": "a", "title": "A", "published": ago(days=2)}])
    for n in range(20):
        server.post("/rec/events", events=[{"id": n, "shown": ["a", "typo"], "time": ago(hours=2)}])
    with server.database.transaction() as connection:
        connection.execute(tables.deployments.update().values(time=1))
    assert warned() == {"no events", "no articles", "unknown ids", "no credit", "old model"}
    server.post("/rec/articles", articles=[{"id": "b", "title": "B"}])
    server.post("/rec/events", events=[{"id": "view", "clicked": ["b"]}])
    eventually(lambda: warned() == {"unknown ids", "no credit", "old model"})
    assert server.call("GET", "/rec/stats/overview")["share_shown"] == 0.5
    assert [each["id"] for each in server.call("GET", "/rec/stats/rising")["articles"]] == ["b"]
    assert [each["readers"] for each in server.call("GET", "/rec/stats/articles/b")["hours"]] == [1]
