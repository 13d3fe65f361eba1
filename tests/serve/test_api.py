import asyncio
import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
import requests
import schemathesis
import sqlalchemy as sa
from hypothesis import HealthCheck, given, settings

from keygen import KeywordGenerator
from newsrec import Recommender
from newsrec.models import MODELS
from serve import engines
from serve.http.batcher import Batcher
from serve.http.messages import MAX_BODY
from tests.support import eventually

SPORTS = "Harbor Falcons win derby in Northport once again"
HISTORY, CANDIDATES = ["N1", "N2", "N3"], ["N700", "gone", "N701", "N4"]


def ago(**span):
    return (datetime.now(UTC) - timedelta(**span)).isoformat()


def articles(*ids, **more):
    return [{"id": each, "title": f"{each} {each}s", **more} for each in ids]


@pytest.mark.parametrize("name", MODELS)
def test_served_scores_equal_offline_ones(replica, sqlite, rec_model, logs, name):
    server = replica(sqlite, name, articles=logs / "test")
    offline = Recommender.load(rec_model(name), logs / "test")
    served = server.post("/rec/score", history=HISTORY, candidates=CANDIDATES)
    assert served["scores"] == pytest.approx(offline.score(HISTORY, CANDIDATES), abs=1e-3)
    assert (served["unknown"], served["model"]) == (["gone"], offline.ranker.version)
    items = server.post("/rec/recommend", history=HISTORY, k=3, explain=True)["items"]
    others = set(offline.catalogue.row_of) - {item["id"] for item in items}
    assert [item["score"] for item in items] == pytest.approx(
        [item.score for item in offline.recommend(HISTORY, 3, blocked=list(others))], abs=1e-3
    )


def test_articles_reach_every_replica_and_are_encoded_once(replica, store, logs):
    first, second = replica(store, articles=logs / "test"), replica(store)
    assert second.post("/rec/score", candidates=["a/1"])["scores"] == [None]
    stored = first.post("/rec/articles", articles=[{"id": "a/1", "title": SPORTS}])
    assert stored["articles"][0]["topic"] == "sports"
    first.call("DELETE", "/rec/articles/N1")
    eventually(lambda: second.post("/rec/score", candidates=["N1"])["scores"] == [None], seconds=2)
    restarted = replica(store, articles=logs / "test")
    for each in first, second, restarted:
        assert each.post("/rec/score", candidates=["a/1", "N1"])["unknown"] == ["N1"]
        assert "a/1" in each.recommended(topics=["sports"], history=["N2"], max_age_hours=1)
    assert [each.call("GET", "/rec/health")["encoded"] for each in (second, restarted)] == [0, 0]
    assert "a/1" in [
        a["id"] for a in second.call("GET", "/rec/articles?q=DERBY harbor")["articles"]
    ]
    assert second.call("GET", "/rec/articles?q=%25")["articles"] == []
    second.call("DELETE", "/rec/articles/a/1")
    second.call("DELETE", "/rec/articles/never", 404)


def test_events_give_a_history_and_feed_the_live_signals(replica, store):
    first, second = replica(store), replica(store)
    first.post("/rec/articles", articles=articles("hit", "flop", "other"))
    shown = [
        {"id": n, "user": f"u{n}", "time": ago(minutes=5), "shown": ["hit", "flop"]}
        for n in range(20)
    ]
    first.post("/rec/events", events=shown)
    first.post(
        "/rec/events", events=[{"id": n, "user": f"u{n}", "clicked": ["hit"]} for n in range(20)]
    )
    eventually(lambda: second.recommended() == ["hit", "other", "flop"])
    assert replica(store).recommended() == ["hit", "other", "flop"]
    assert "hit" not in second.recommended(user="u1")
    first.call("DELETE", "/rec/users/u1")
    assert "hit" in second.recommended(user="u1")


def test_old_articles_are_fetched_on_demand_and_never_recommended(replica, store, monkeypatch):
    old = {"id": "old", "title": SPORTS, "published": ago(days=30)}
    replica(store).post(
        "/rec/articles", articles=[old, {"id": "new", "title": "Harbor Falcons host"}]
    )
    server = replica(store)
    held = server.slots["rec"].engine.recommender.catalogue.row_of
    assert list(held) == ["new"]
    assert server.post("/rec/score", history=["old"], candidates=["new"])["scores"][0] > 0.5
    assert (server.recommended(), len(held)) == (["new"], 2)
    monkeypatch.setattr(engines, "OLD_ARTICLES", 0)
    monkeypatch.setattr(engines, "SWEEP_EVERY", 0)
    eventually(lambda: list(held) == ["new"])


def test_zoneless_times_follow_the_timezone_and_future_ones_are_refused(replica, sqlite):
    beijing = (datetime.now(UTC) + timedelta(hours=8)).replace(tzinfo=None).isoformat()
    refused = replica(sqlite).post("/rec/articles", 422, articles=articles("a", published=beijing))
    assert "--timezone" in refused["detail"][0]["msg"]
    server = replica(sqlite, timezone="Asia/Shanghai")
    server.post("/rec/articles", articles=articles("a", published=beijing))
    assert server.recommended(max_age_hours=0.1) == ["a"]
    server.post(
        "/rec/events", 422, events=[{"id": "1", "user": "u", "time": ago(hours=-1), "shown": ["a"]}]
    )


def test_scoring_goes_on_while_the_store_is_down(replica, postgres, logs):
    server = replica(postgres, articles=logs / "test")
    url = server.database.url
    with sa.create_engine(
        url.set(database="postgres"), isolation_level="AUTOCOMMIT"
    ).connect() as admin:
        admin.exec_driver_sql(f"ALTER DATABASE {url.database} ALLOW_CONNECTIONS false")
        admin.exec_driver_sql(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            f"WHERE datname = '{url.database}'"
        )
        eventually(lambda: not server.call("GET", "/rec/health")["store"])
        assert not server.post("/rec/score", history=["N1"], candidates=["N2"])["degraded"]
        assert server.post("/rec/recommend", user="u")["degraded"]
        server.post("/rec/articles", 503, articles=articles("a"))
        server.post("/rec/events", 503, events=[{"id": "1", "user": "u", "shown": ["N1"]}])
        admin.exec_driver_sql(f"ALTER DATABASE {url.database} ALLOW_CONNECTIONS true")
    eventually(lambda: server.call("GET", "/rec/health")["store"])
    server.post("/rec/articles", articles=articles("a"))


def test_deploying_swaps_every_replica_and_a_broken_model_changes_nothing(
    replica, store, rec_model, logs, tmp_path
):
    first, second = replica(store, articles=logs / "test"), replica(store)

    def serving(server):
        return server.call("GET", "/rec/health")["name"]

    folder = shutil.copytree(rec_model("tanr"), tmp_path / "model")
    manifest = (folder / "manifest.json").read_text()
    (folder / "manifest.json").write_text(manifest.replace('"filters": 32', '"filters": 33'))
    for broken in folder, tmp_path:
        first.post("/rec/deploy", 422, model=str(broken))
    first.post("/rec/rollback", 422)
    assert serving(first) == "tanr-live"

    (folder / "manifest.json").write_text(manifest)
    first.post("/rec/deploy", model=str(folder))
    shutil.rmtree(folder)
    eventually(lambda: serving(second) == "tanr")
    expected = Recommender.load(rec_model("tanr"), logs / "test").score(HISTORY, CANDIDATES)
    assert second.post("/rec/score", history=HISTORY, candidates=CANDIDATES)[
        "scores"
    ] == pytest.approx(expected, abs=1e-4)
    assert serving(replica(store)) == "tanr"  # a restart does not undo it
    second.post("/rec/rollback")
    eventually(lambda: serving(first) == "tanr-live")


def test_concurrent_keyword_requests_each_get_their_own_answer(replica, sqlite, keyword_model):
    server, offline = replica(sqlite, None, keyword_model()), KeywordGenerator.load(keyword_model())
    asked = [
        (["央行下调利率", ""], None),
        (["海港队赢得总决赛"], 5),
        ([], 1),
        (["小吃摊推出饺子"], 1),
    ] * 4
    with ThreadPoolExecutor(16) as pool:
        answers = pool.map(lambda a: server.post("/keywords/generate", titles=a[0], k=a[1]), asked)
    for (titles, k), answer in zip(asked, answers, strict=True):
        found = [
            [keyword["text"] for keyword in result["keywords"]] for result in answer["results"]
        ]
        assert found == [[keyword.text for keyword in each] for each in offline.generate(titles, k)]


def test_waiting_requests_share_one_call():
    sizes = []

    def double(numbers):
        sizes.append(len(numbers))
        time.sleep(0.05)
        return [2 * n for n in numbers]

    async def ask_all():
        return await asyncio.gather(*map(Batcher(double).ask, range(9)))

    assert (asyncio.run(ask_all()), sizes) == ([2 * n for n in range(9)], [9])


def test_other_origins_cannot_call_a_local_server(replica, sqlite):
    server = replica(sqlite)
    for headers in {"Origin": "https://example.com"}, {"Origin": "null"}, {"Host": "example.com"}:
        server.call("POST", "/rec/recommend", 403, json={}, headers=headers)
    server.call("POST", "/rec/recommend", json={}, headers={"Origin": server.url})


def test_with_a_key_only_health_and_pages_are_open(replica, sqlite):
    server = replica(sqlite, api_key="sesame")
    server.call("GET", "/rec/health")
    server.call("DELETE", "/rec/users/health", 401)
    server.call("GET", "/rec/articles", 401, headers={"Authorization": "Bearer wrông"})
    server.call(
        "GET", "/rec/articles", headers={"Authorization": "Bearer sesame", "Host": "example.com"}
    )


def test_limits(replica, sqlite):
    server, json_type = replica(sqlite), {"Content-Type": "application/json"}
    server.call("POST", "/rec/score", 413, data=b" " * (MAX_BODY + 1))
    server.call("POST", "/rec/score", 413, data=iter([b" " * MAX_BODY, b" "]))
    server.post("/rec/score", 422, candidates=["a"] * 1001)
    server.post("/rec/topics", 422, titles=["a" * 1001])
    server.post("/rec/recommend", 422, history=["a"], user="u")
    for body in (
        json.dumps({"titles": ["\ud800"]}),
        '{"\\ud800": NaN}',
        '{"titles": ["\\u0000"]}',
        "{",
    ):
        server.call("POST", "/rec/topics", 422, data=body, headers=json_type)


@pytest.mark.parametrize("kind", ["rec", "keywords"])
def test_no_request_that_the_spec_suggests_gives_a_500(replica, store, keyword_model, kind):
    server = replica(store, keywords=keyword_model())
    server.post("/rec/articles", articles=articles("0", "1"))
    spec = requests.get(f"{server.url}/{kind}/openapi.json", timeout=30).json()
    del spec["paths"]["/deploy"]  # its argument is a place to read from, so it is not made up
    for operation in schemathesis.openapi.from_dict(spec).get_all_operations():
        for mode in schemathesis.GenerationMode:
            if mode.is_negative and not (operation.ok().body or operation.ok().query):
                continue

            @settings(max_examples=15, suppress_health_check=list(HealthCheck))
            @given(operation.ok().as_strategy(generation_mode=mode))
            def check(case):
                assert case.call(base_url=f"{server.url}/{kind}").status_code < 500

            check()


def test_one_reader_cannot_lift_an_article_and_can_dismiss_one(replica, store):
    server = replica(store)
    server.post("/rec/articles", articles=articles("liked", "pushed", "other"))
    where = {"time": ago(minutes=5), "placement": "top", "context": {"device": "phone"}}
    views = [{"id": n, "user": "bot", "clicked": ["pushed"], **where} for n in range(300)]
    views += [{"id": 0, "user": f"u{n}", "clicked": ["liked"], **where} for n in range(5)]
    server.post("/rec/events", events=[*views, {"id": 1, "user": "me", "dismissed": ["liked"]}])
    restarted = replica(store)
    assert restarted.recommended(placement="top") == ["liked", "pushed", "other"]
    assert restarted.recommended(user="me") == ["pushed", "other"]
