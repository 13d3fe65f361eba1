import asyncio
import json
import shutil
import threading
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
from newsrec.ranker import Ranker
from serve.client import Client
from serve.engines import mirror
from serve.http import guard
from serve.http.batcher import Batcher, Overloaded
from serve.http.messages import MAX_BODY
from serve.store import tables
from serve.store.database import SILENCE
from tests.support import eventually, stalled_upload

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
    monkeypatch.setattr(mirror, "OLD_ARTICLES", 0)
    server.slots["rec"].engine.mirror.forget_old()
    assert list(held) == ["new"]


def test_zoneless_times_follow_the_timezone_and_a_future_event_is_named(replica, sqlite):
    beijing = (datetime.now(UTC) + timedelta(hours=8)).replace(tzinfo=None).isoformat()
    sent = [{"id": "now", "user": "u", "shown": ["a"]}, {"id": "e2", "user": "u", "shown": ["a"]}]
    sent[1]["time"] = beijing
    refused = replica(sqlite).post("/rec/events", 422, events=sent)["detail"][0]["msg"]
    assert "'e2'" in refused and "--timezone" in refused
    server = replica(sqlite, timezone="Asia/Shanghai")
    server.post("/rec/events", events=sent)
    server.post("/rec/articles", articles=articles("a", published=beijing))
    assert server.recommended(max_age_hours=0.1) == ["a"]


def test_an_embargo_ends_by_itself_and_so_does_an_article(replica, store, tmp_path):
    file = tmp_path / "articles.csv"
    file.write_text(f"id,title,published\nlater,Later,{ago(days=-3)}\nnow,Now,{ago(hours=1)}\n")
    server, turn = replica(store, articles=file), ago(seconds=-2)
    posted = articles("opens", published=turn) + articles("ends", expires=turn)
    assert server.post("/rec/articles", articles=posted)["embargoed"] == ["opens"]
    assert set(server.recommended()) == {"now", "ends"}
    assert server.post("/rec/score", candidates=["later", "now"])["unknown"] == ["later"]
    assert server.call("GET", "/rec/articles?q=later", headers={})["articles"] == []
    eventually(lambda: set(server.recommended()) == {"now", "opens"})


def test_a_correction_keeps_the_other_fields(replica, store):
    server = replica(store)
    first = {"id": "a", "title": "Frist", "topic": "Sports", "published": "2020-01-01T00:00:00Z"}
    first |= {
        "url": "https://example.org/a",
        "tags": ["x"],
        "attributes": {"paywall": True, "n": 2},
    }
    server.post("/rec/articles", articles=[first])
    server.post(
        "/rec/articles", articles=[{"id": "a", "title": "First"}, {"id": "b", "title": " "}]
    )
    server.post("/rec/articles", articles=[{"id": "a", "url": None}])
    assert (
        server.call("GET", "/rec/articles/a").items()
        >= (first | {"title": "First", "url": None}).items()
    )
    assert server.recommended() == []  # one is old, and the other has no title
    assert "'c'" in server.post("/rec/articles", 422, articles=[{"id": "c"}])["detail"][0]["msg"]


def test_a_deleted_article_stays_in_histories(replica, sqlite, logs):
    server = replica(sqlite, articles=logs / "test")
    server.post("/rec/events", events=[{"id": "1", "user": "u", "clicked": ["N1"]}])
    before = server.post("/rec/score", user="u", candidates=["N2", "N3"])["scores"]
    server.call("DELETE", "/rec/articles/N1")
    server.call("GET", "/rec/articles/N1", 404)
    for each in server, replica(sqlite):
        after = each.post("/rec/score", user="u", candidates=["N2", "N3", "N1"])["scores"]
        assert after == pytest.approx([*before, None], abs=0.02)


def test_topics_match_in_any_case_and_an_unknown_one_is_reported(replica, sqlite):
    server = replica(sqlite)
    posted = (
        articles("a", topic="sports") + articles("b", topic="SPORTS") + articles("c", topic="tv")
    )
    server.post("/rec/articles", articles=posted)
    answer = server.post("/rec/recommend", topics=["Sports", "sprots"])
    assert {(i["id"], i["topic"]) for i in answer["items"]} == {("a", "sports"), ("b", "SPORTS")}
    assert answer["unknown_topics"] == ["sprots"]
    assert len(server.recommended(per_topic=1)) == 2


def test_all_of_a_reader_is_shown_and_an_erasure_stays(replica, store):
    server, when = replica(store), "2026-01-01T10:00:00Z"
    sent = [
        {"id": "1", "time": when, "shown": ["a", "b"], "placement": "top", "context": {"os": "x"}},
        {"id": "1", "time": "2026-01-01T10:00:30Z", "clicked": ["b"]},
        {"id": "2", "time": when, "dismissed": ["c"]},
    ]
    server.post("/rec/events", events=[event | {"user": "a/b"} for event in sent])
    clicks = [{"id": "b", "time": "2026-01-01T10:00:30Z"}]
    assert server.call("GET", "/rec/users/a/b") == {
        "id": "a/b",
        "history": ["b"],
        "impressions": [sent[0] | {"clicks": clicks, "history": None, "model": None}],
        "dismissed": [{"id": "c", "time": when}],
        "experiments": [],
        "erased": None,
    }
    server.call("DELETE", "/rec/users/a/b")
    late = {"id": "3", "time": when, "clicked": ["a"]}
    again = [
        *sent,
        late,
        *(event | {"time": None} for event in sent),
        {"id": "4", "clicked": ["d"]},
    ]
    replica(store).post("/rec/events", events=[event | {"user": "a/b"} for event in again])
    left = server.call("GET", "/rec/users/a/b")
    assert ([each["id"] for each in left["impressions"]], left["dismissed"]) == (["4"], [])
    assert left["history"] == ["d"] and left["erased"]


def test_slow_work_and_failures_hold_up_no_other_request(replica, sqlite, logs, monkeypatch):
    first = replica(sqlite, articles=logs / "test")
    first.post("/rec/articles", articles=articles("old", published=ago(days=30)))
    server, waiting, go_on = replica(sqlite), threading.Semaphore(0), threading.Event()
    encode = Ranker.encode

    def slowly(*arguments):
        waiting.release()
        assert go_on.wait(30)
        return encode(*arguments)

    with server.database.transaction() as connection:
        connection.execute(tables.vectors.delete())
    monkeypatch.setattr(Ranker, "encode", slowly)
    with ThreadPoolExecutor() as pool:
        slow = [
            pool.submit(server.post, "/rec/recommend", history=["N1"], explain=True),
            pool.submit(server.post, "/rec/recommend", history=["old"]),
            pool.submit(server.post, "/rec/articles", articles=articles("new")),
        ]
        assert all(waiting.acquire(timeout=30) for _ in slow)
        server.post("/rec/events", events=[{"id": "1", "user": "u", "clicked": ["N1"]}])
        assert "N1" not in server.recommended(user="u")
        time.sleep(SILENCE + 0.2)
        go_on.set()
    assert not slow[1].result()["degraded"]
    assert slow[0].result()["items"][0]["reasons"]


def test_a_rollback_survives_a_restart_with_the_rejected_model(replica, sqlite, rec_model, capsys):
    server = replica(sqlite)
    server.post("/rec/deploy", model=str(rec_model("tanr")))
    last = server.call("GET", "/rec/rollback")
    assert server.post("/rec/rollback", undo=last) == server.post("/rec/rollback", undo=last)
    restarted = replica(sqlite, "tanr")
    assert restarted.call("GET", "/rec/health")["name"] == "tanr-live"
    assert "was rolled back" in capsys.readouterr().out
    restarted.post("/rec/deploy", model=str(rec_model("tanr")))
    assert replica(sqlite, "tanr").call("GET", "/rec/health")["name"] == "tanr"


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
        assert [metric for metric, _ in server.slots["rec"].monitor.drain()] == ["fallbacks"]
        assert server.call("GET", "/rec/stats/overview")["warnings"][0]["about"] == "store"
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


def test_abstracts_reach_the_keyword_model(replica, sqlite, keyword_model):
    server = replica(sqlite, None, keyword_model("meaning"))
    answer = server.post("/keywords/generate", titles=["今日要闻"], abstracts=["利率"], k=1)
    assert answer["results"][0]["keywords"][0]["text"] == "利率"
    server.post("/keywords/generate", 422, titles=["今日要闻"], abstracts=[])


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


@pytest.mark.parametrize("in_thread", [True, False])
def test_waiting_requests_share_one_call_but_not_a_failure(in_thread):
    sizes = []

    def invert(numbers):
        sizes.append(len(numbers))
        return [1 / n for n in numbers]

    async def ask_all(numbers):
        batcher = Batcher(invert, most=4, room=6, in_thread=in_thread)
        return await asyncio.gather(*map(batcher.ask, numbers), return_exceptions=True)

    *answers, refused = asyncio.run(ask_all([1, 2, 4, 8, 1, 2, 3]))
    assert (answers, sizes, type(refused)) == ([1, 0.5, 0.25, 0.125, 1, 0.5], [4, 2], Overloaded)
    first, failed, last = asyncio.run(ask_all([1, 0, 2]))
    assert (first, type(failed), last) == (1, ZeroDivisionError, 0.5)


def test_other_origins_cannot_call_a_local_server(replica, sqlite):
    server = replica(sqlite)
    for headers in {"Origin": "https://example.com"}, {"Origin": "null"}, {"Host": "example.com"}:
        server.call("POST", "/rec/recommend", 403, json={}, headers=headers)
    server.call("POST", "/rec/recommend", json={}, headers={"Origin": server.url})


def test_without_a_key_a_proxy_cannot_deploy_but_the_command_can(replica, sqlite, rec_model):
    server, model = replica(sqlite), rec_model("popular")
    for path in "/rec/deploy", "/rec/rollback":
        server.call("POST", path, 403, json={"model": str(model)}, headers={})
    assert server.call("GET", "/rec/health")["name"] == "tanr-live"
    Client(server.url).deploy("rec", str(model))
    assert server.call("GET", "/rec/health")["name"] == "popular"


def test_a_stalled_upload_has_a_deadline(replica, sqlite, monkeypatch):
    monkeypatch.setattr(guard, "BODY_SECONDS", 0.2)
    with stalled_upload(replica(sqlite).url) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 408")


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
    server.post("/rec/recommend", 422, token="a", user="u")
    for body in (
        json.dumps({"titles": ["\ud800"]}),
        '{"\\ud800": NaN}',
        '{"titles": ["\\u0000"]}',
        "{",
    ):
        server.call("POST", "/rec/topics", 422, data=body, headers=json_type)


@pytest.mark.parametrize("kind", ["rec", "keywords"])
def test_no_request_that_the_spec_suggests_gives_a_500(replica, store, keyword_model, kind):
    server = replica(store, keywords=keyword_model(), sites=["http://localhost:3000"])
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
