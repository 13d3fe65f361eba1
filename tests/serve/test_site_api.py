"""What a page needs of the API: cards, filters, pages, credit, rules, feeds and tags."""

from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from newsbase.errors import InputError
from newsbase.reading import DEFAULT_READING
from pipelines import rec
from serve import bootstrap
from serve.settings import ServeSettings
from serve.store import snapshots
from serve.store.database import Database
from tests.publisher import rss
from tests.support import eventually

KINDS = {"recommend": {}, "similar": {"article": "source"}, "trending": {}}


def ago(**span):
    return (datetime.now(UTC) - timedelta(**span)).isoformat()


def articles(*ids, **more):
    return [{"id": each, "title": f"{each} {each}s", **more} for each in ids]


def listed(server, kind, **body):
    return [item["id"] for item in server.post(f"/rec/{kind}", **KINDS[kind] | body)["items"]]


def views(*ids, user="reader"):
    return [{"id": f"view-{each}", "user": user, "clicked": [each]} for each in ids]


@pytest.mark.parametrize("kind", KINDS)
def test_items_are_cards_and_where_filters_them(replica, sqlite, kind):
    server, card = replica(sqlite), {"url": "https://example.org/a", "image": "/a.png"}
    card |= {"abstract": "More", "tags": ["x"], "attributes": {"paywall": False, "region": ["uk"]}}
    card |= {"subtopic": "s", "expires": "2999-01-01T00:00:00Z"}
    posted = articles("free", **card) + articles("paid", attributes={"paywall": True})
    server.post("/rec/articles", articles=posted + articles("source"))
    server.post("/rec/events", events=views("free", "paid"))
    eventually(lambda: listed(server, kind, where={"paywall": True}) == ["paid"])
    where = {"paywall": False, "region": ["uk", "ie"], "typo": None}
    answer = server.post(f"/rec/{kind}", where=where, **KINDS[kind])
    (item,) = answer["items"]
    assert item.items() >= card.items()
    assert (answer["unknown_fields"], answer["next"]) == (["typo"], None)
    server.post("/rec/articles", articles=[{"id": "free", "attributes": {"paywall": True}}])
    assert listed(server, kind, where=where) == []
    assert (
        "'region'"
        in server.post(f"/rec/{kind}", 422, where={"region": {}}, **KINDS[kind])["detail"][0]["msg"]
    )


@pytest.mark.parametrize("kind", KINDS)
def test_pages_from_any_replica_repeat_no_article_and_no_story(replica, sqlite, kind):
    servers, names = [replica(sqlite), replica(sqlite)], [f"story{n}" for n in range(23)]
    twins = [each | {"id": f"{each['id']}-again"} for each in articles(*names)]
    servers[0].post("/rec/articles", articles=articles("source", *names) + twins)
    servers[0].post("/rec/events", events=views(*names, *(each["id"] for each in twins)))
    eventually(lambda: all(len(listed(each, "trending", k=99)) == 23 for each in servers))
    pages, after = [], None
    while after or not pages:
        body = {"k": 5, "after": after, "blocked": ["source"]} | KINDS[kind]
        answer = servers[len(pages) % 2].post(f"/rec/{kind}", **body)
        pages.append([item["id"].removesuffix("-again") for item in answer["items"]])
        after = answer["next"]
        servers[0].post("/rec/events", events=views(*names[-len(pages) :], user=f"u{len(pages)}"))
    assert list(map(len, pages)) == [5, 5, 5, 5, 3]
    assert sorted(name for page in pages for name in page) == sorted(names)
    for cursor in "", "nonsense", body["after"][:-6]:
        servers[0].post(f"/rec/{kind}", 422, after=cursor, **KINDS[kind])


def test_nothing_shows_an_embargoed_or_a_gone_article_but_the_admin_key(
    replica, sqlite, monkeypatch
):
    monkeypatch.setenv("NEWSDESK_API_KEY", "admin")
    monkeypatch.setenv("NEWSDESK_SERVER_KEY", "server")
    server = replica(sqlite, sites=[])

    def call(method, path, key="server", status=200, **body):
        return server.call(method, path, status, json=body or None, headers={"X-API-Key": key})

    about = {"title": "Falcons scoop", "topic": "scoops", "attributes": {"scoop": 1}}
    hidden = [{"id": "early", "published": ago(days=-1)}, {"id": "late", "expires": ago(seconds=1)}]
    hidden = [about | each for each in [*hidden, {"id": "gone"}]]
    call(
        "POST",
        "/rec/articles",
        articles=[*hidden, {"id": "source", "title": "Falcons win"}, *articles("b")],
    )
    call("DELETE", "/rec/articles/gone")
    ids = [each["id"] for each in hidden]
    call("PUT", "/rec/rules/lead", pin=1, articles=ids)
    assert call("POST", "/rec/events", events=views(*ids, "b"))["unknown"] == ["early"]
    eventually(lambda: call("POST", "/rec/trending", k=9)["items"])
    for key in "server", "admin":
        for kind, body in KINDS.items():
            answer = call("POST", f"/rec/{kind}", key, history=ids, explain=True, **body)
            assert answer["items"] and "scoop" not in str(answer)
            assert "scoop" not in str(call("POST", f"/rec/{kind}", key, k=9, **body))
        assert call("POST", "/rec/score", key, candidates=ids)["scores"] == [None] * 3
        call("POST", "/rec/similar", key, 404, article="early")
    probe = call("POST", "/rec/recommend", topics=["scoops"], where={"scoop": 1})
    assert (probe["unknown_topics"], probe["unknown_fields"]) == (["scoops"], ["scoop"])
    assert call("POST", "/rec/score", history=["early"], candidates=[])["unknown"] == ["early"]
    assert "scoop" not in str(call("POST", "/rec/articles", articles=[{"id": "early"}]))
    assert call("GET", "/rec/articles?q=scoop")["articles"] == []
    call("GET", "/rec/articles/early", status=404)
    assert call("GET", "/rec/articles?q=scoop", "admin")["embargoed"] == ["early"]
    assert call("GET", "/rec/articles/early", "admin")["title"] == "Falcons scoop"


def test_an_event_with_a_lists_id_is_credited_to_it_on_any_replica(replica, sqlite, tmp_path):
    first, second = replica(sqlite), replica(sqlite)
    first.post("/rec/articles", articles=articles("a", "b", "c"))
    lists = [first.post("/rec/recommend", placement="首页 top") for _ in range(2)]
    for made, user in zip(lists, ["u", None], strict=True):
        second.post("/rec/events", events=[{"id": made["id"], "user": user, "clicked": ["b"]}])
        second.post("/rec/events", events=[{"id": made["id"], "user": user, "shown": ["a", "b"]}])
    (stored,) = first.call("GET", "/rec/users/u")["impressions"]
    assert (stored["placement"], stored["model"]) == ("首页 top", lists[0]["model"])
    rec.export(tmp_path / "logs", store=sqlite)
    log = pl.read_parquet(tmp_path / "logs/behaviors.parquet").sort("user_id")
    assert log.select("user_id", "candidates", "clicked", "placement", "model").rows() == [
        (user, ["a", "b"], ["b"], "首页 top", lists[0]["model"]) for user in ("", "u")
    ]
    first.post("/rec/recommend", 422, placement="页" * 34)
    longest = first.post("/rec/recommend", placement="页" * 33)["id"]
    first.post("/rec/events", events=[{"id": longest, "shown": ["a"]}])


def test_a_history_beside_a_user_adds_the_clicks_that_have_not_arrived(replica, sqlite, logs):
    server = replica(sqlite, "tanr", articles=logs / "test")
    server.post("/rec/events", events=views("N1") + views("N2"))
    asked = {"user": "reader", "history": ["N2", "N3"]}
    assert not {"N1", "N2", "N3"} & set(server.recommended(**asked))
    both = server.post("/rec/score", candidates=["N7", "N8"], **asked)["scores"]
    whole = server.post("/rec/score", candidates=["N7", "N8"], history=["N1", "N2", "N3"])["scores"]
    assert both == pytest.approx(whole, abs=1e-5)


def test_trending_survives_a_snapshot_and_a_restart(replica, store, monkeypatch):
    server = replica(store)
    server.post("/rec/articles", articles=articles("a", "b"))
    sent = views("a", "b") + views("a", user="other")
    server.post("/rec/events", events=[each | {"time": ago(hours=3)} for each in sent])
    monkeypatch.setattr(snapshots, "DUE_SECONDS", 0)
    server.slots["rec"].engine.counter.take_snapshot_if_due()
    assert snapshots.load(server.database)[0]
    server.post("/rec/events", events=[{"id": "again", "user": "reader", "clicked": ["a"]}])
    restarted = replica(store)
    for hours, expected in (24, [("a", 2), ("b", 1)]), (1, [("a", 1)]):
        items = restarted.post("/rec/trending", hours=hours)["items"]
        assert [(item["id"], item["reads"]) for item in items] == expected


def test_rules_are_stored_reach_every_replica_and_can_pin_an_old_article(replica, store):
    first = replica(store, timezone="Asia/Shanghai")
    first.post(
        "/rec/articles", articles=articles("a", "b") + articles("old", published=ago(days=99))
    )
    second, rule = replica(store), {"pin": 2, "articles": ["old", "typo"], "placement": "home"}
    stored = first.call("PUT", "/rec/rules/Lead story", json=rule | {"from": "2026-01-01T08:00"})
    rule |= {"name": "Lead story", "from": "2026-01-01T00:00:00Z"}
    assert stored == rule | {"unknown": ["typo"]}
    assert first.recommended(placement="home")[1] == "old"
    eventually(lambda: second.recommended(placement="home")[1] == "old")
    restarted = replica(store)
    assert restarted.call("GET", "/rec/rules") == {"rules": [rule]}
    items = restarted.post("/rec/recommend", placement="home", explain=True)["items"]
    assert [item["reasons"]["rules"] for item in items] == [[], ["Lead story"], []]
    assert "old" not in restarted.recommended()
    second.call("DELETE", "/rec/rules/Lead story")
    second.call("DELETE", "/rec/rules/Lead story", 404)
    eventually(lambda: "old" not in first.recommended(placement="home"))


def test_urls_are_cleaned_in_every_route_and_unknown_ids_are_reported(replica, sqlite):
    server, (a, b) = replica(sqlite, clean_urls=True), (f"https://example.org/{n}" for n in "ab")
    posted = [{"id": f"{a}?utm_source=cms", "title": "Rain"}, {"id": b, "title": "Sun"}]
    server.post("/rec/articles", articles=posted + articles("old", published=ago(days=99)))
    answer = replica(sqlite, clean_urls=True).post(
        "/rec/events", events=views(f"{a}#top", "old", "typo")
    )
    assert answer == {"stored": 3, "unknown": ["typo"]}
    assert server.recommended(user="reader") == server.recommended(blocked=[f"{a}?fbclid=1"]) == [b]
    assert listed(server, "similar", article=f"{b}#comments") == [a]
    assert server.post("/rec/score", history=[f"{b}#x"], candidates=[f"{a}#x"])["unknown"] == []
    assert server.call("GET", f"/rec/articles/{a}%23top")["id"] == a


def test_a_feed_is_polled_and_loses_nothing_when_it_fails(replica, sqlite, site):
    first, second = (f"{site.url}/1", "Rain in Northport"), (f"{site.url}/2", "Falcons win")
    site.pages["/feed"], url = rss(first), f"{site.url}/feed"
    server = replica(sqlite, feeds=[f"{site.url}/none", url], feed_seconds=1)

    def titles():
        return sorted(item["title"] for item in server.post("/rec/recommend")["items"])

    def error():
        return server.call("GET", "/rec/feeds")["feeds"][1]["error"] or ""

    eventually(lambda: titles() == [first[1]] and 304 in site.statuses)
    for broken, cause in (500, "answered 500"), (rss((first[0], "Rain in No"))[:-31], "cut off"):
        site.pages["/feed"] = broken
        eventually(lambda: cause in error())  # noqa: B023
        assert titles() == [first[1]]
    site.pages["/feed"] = rss(second)
    eventually(lambda: titles() == [second[1], first[1]] and not error())
    server.call("DELETE", f"/rec/articles/{second[0]}")
    site.pages["/feed"] = rss(second, (first[0], "Corrected"))
    eventually(lambda: titles() == ["Corrected"])


def test_a_feed_that_is_down_stops_only_the_very_first_start(sqlite, site, rec_model):
    database, sources = Database(sqlite), [f"{site.url}/feed"]
    settings = bootstrap.with_feeds(ServeSettings(), sources)
    with pytest.raises(InputError, match="answered 404"):
        bootstrap.add_sources(database, sources, DEFAULT_READING, settings)
    bootstrap.add_model(database, "rec", rec_model(), print)
    assert len(bootstrap.add_sources(database, sources, DEFAULT_READING, settings)) == 0


def test_the_keyword_model_tags_the_articles_that_have_none(replica, store, keyword_model):
    server = replica(store, keywords=keyword_model())
    title = "央行在北港下调利率"
    posted = [
        {"id": "a", "title": title},
        {"id": "own", "title": "小吃摊推出饺子", "tags": ["mine"]},
    ]
    server.post("/rec/articles", articles=posted)
    eventually(lambda: server.recommended(where={"tags": "利率"}) == ["a"])
    assert server.call("GET", "/rec/articles/a")["tags_are_predicted"]
    assert server.call("GET", "/rec/articles/own")["tags"] == ["mine"]
    server.post("/rec/articles", articles=[{"id": "a", "title": "海港队赢得总决赛"}])
    eventually(lambda: "利率" not in (server.call("GET", "/rec/articles/a")["tags"] or ["利率"]))


def test_a_file_can_lift_an_expiry_but_keeps_the_link_that_it_lacks(replica, sqlite):
    first = pl.DataFrame(articles("a", url="https://example.org/a", expires="2020-01-01"))
    for table in first, first.drop("url", "expires"):
        bootstrap.add_articles(Database(sqlite), table, DEFAULT_READING)
    (item,) = replica(sqlite).post("/rec/recommend")["items"]
    assert item["url"] == "https://example.org/a"
