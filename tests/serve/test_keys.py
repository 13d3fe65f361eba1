"""Each key against every route, and what the site key must not be able to do."""

import re
import time

import jwt
import pytest
import requests

from newsbase.errors import InputError
from serve import local_token
from serve.access import Access, origin_of
from serve.http.limiter import Limiter
from serve.store.database import Database

SITE = "https://news.example"
SIGNING = "s" * 32
KEYS = {"API_KEY": "admin", "SERVER_KEY": "server", "SITE_KEY": "site", "SIGNING_KEY": SIGNING}
FOR_SITES = {
    f"POST /rec/{name}" for name in ("recommend", "similar", "trending", "events", "readers")
}


@pytest.fixture
def start(replica, sqlite, logs, monkeypatch):
    for name, value in KEYS.items():
        monkeypatch.setenv(f"NEWSDESK_{name}", value)
    return lambda **more: replica(
        sqlite, articles=logs / "test", sites=[SITE], **{"site_rate": 999} | more
    )


def from_page(server, route, status=200, origin=SITE, **body):
    return server.call(
        "POST", f"/rec/{route}?key=site", status, json=body, headers={"Origin": origin}
    )


def test_each_key_against_every_route(start, keyword_model):
    server, routes = start(keywords=keyword_model()), set()
    for kind in "rec", "keywords":
        for path, methods in server.call("GET", f"/{kind}/openapi.json")["paths"].items():
            routes |= {f"{method.upper()} /{kind}{re.sub('{.*}', 'x', path)}" for method in methods}
    health = {route for route in routes if route.endswith("/health")}
    deploying = {route for route in routes if route.endswith(("/deploy", "/promote", "/rollback"))}
    assert routes > FOR_SITES and len(routes) > 25

    def admitted(key, query=""):
        headers = {"Origin": SITE} | ({"Authorization": f"Bearer {key}"} if key else {})
        for route in routes:
            method, path = route.split()
            answer = requests.request(
                method, server.url + path + query, json={}, headers=headers, timeout=30
            )
            assert ("Access-Control-Allow-Origin" in answer.headers) == (route in FOR_SITES)
            if answer.status_code not in (401, 403):
                yield route

    assert set(admitted("admin")) == routes
    assert set(admitted("server")) == routes - deploying
    assert set(admitted("site")) == set(admitted(None, "?key=site")) == FOR_SITES | health
    for key, query in (None, ""), ("wrong", ""), (SIGNING, ""), (None, "?key=admin"):
        assert set(admitted(key, query)) == health


def test_the_site_key_works_only_from_the_sites_and_with_cors(start):
    server = start()
    for origin in None, "null", "https://news.example.org", "http://news.example":
        from_page(server, "recommend", 403, origin)
    for origin, status in (SITE, 204), ("https://other.example", 401):
        asked = requests.options(f"{server.url}/rec/events", headers={"Origin": origin}, timeout=30)
        allowed = asked.headers.get("Access-Control-Allow-Origin")
        assert (asked.status_code, allowed) == (status, SITE if status == 204 else None)
    plain = {"headers": {"Origin": SITE, "Content-Type": "text/plain"}}
    assert server.call("POST", "/rec/recommend?key=site", data='{"k": 1}', **plain)["items"]
    server.call("POST", "/rec/recommend?key=site", 422, data='{"k": 0}', **plain)
    server.call("POST", "/rec/recommend?key=site", 413, data=" " * 70_000, **plain)
    for slow in {"explain": True}, {"history": ["N1"] * 101}, {"where": {"n": list(range(999))}}:
        from_page(server, "recommend", 403, **slow)


def test_the_site_key_reaches_no_other_readers_history(start):
    server, other = start(), start()

    def history(user):
        return server.call("GET", f"/rec/users/{user}", headers={"X-API-Key": "server"})["history"]

    def signed(key=SIGNING, algorithm="HS256", **claims):
        return jwt.encode({"sub": "ann", "exp": time.time() + 99} | claims, key, algorithm)

    issued, click = from_page(server, "readers"), {"id": "1", "clicked": ["N1"]}
    for token, user in (issued["token"], issued["user"]), (signed(), "ann"):
        from_page(other, "events", events=[click | {"token": token}])
        assert history(user) == ["N1"]
        assert from_page(other, "recommend", token=token, where={"id": "N1"})["items"] == []
    head, _, signature = issued["token"].split(".")
    forged = [signed("x" * 32), signed(None, "none"), signed(exp=1), signed(exp="never"), "ann"]
    forged += [signed(sub="\t1\t"), f"{head}.{signed().split('.')[1]}.{signature}"]
    for named in {"user": "ann"}, {"user": issued["user"]}, *({"token": each} for each in forged):
        from_page(server, "recommend", 403, **named)
        from_page(server, "events", 403, events=[{"id": "2", "clicked": ["N2"]} | named])
    from_page(server, "events", events=[{"id": "1", "clicked": ["N3"]}])
    assert history("ann") == history(issued["user"]) == ["N1"]


def test_the_site_key_can_neither_backdate_nor_make_up_articles(start):
    server = start()
    from_page(server, "events", 403, events=[{"id": "1", "clicked": ["N1"], "time": "2026-01-01"}])
    issued = from_page(server, "readers")
    sent = [
        {"id": n, "token": issued["token"], "clicked": ids}
        for n, ids in enumerate([["x"], ["N1", "y"]])
    ]
    assert from_page(server, "events", events=sent) == {"stored": 1, "unknown": ["x", "y"]}
    stored = server.call("GET", f"/rec/users/{issued['user']}", headers={"X-API-Key": "admin"})
    assert stored["history"] == ["N1"]


def test_only_the_address_that_sends_too_much_gets_429(start):
    server = start(site_rate=0.1)

    def ask(key, forwarded):
        headers = {"Origin": SITE, "X-API-Key": key, "X-Forwarded-For": forwarded}
        return requests.post(f"{server.url}/rec/readers", headers=headers, timeout=30)

    # These addresses are only text in a header.
    first, second = (ask("site", f"9.9.9.{n}, 8.8.8.1, 10.0.0.1") for n in range(2))
    assert (first.status_code, second.status_code) == (200, 429)
    assert second.headers["Access-Control-Allow-Origin"] == SITE and second.headers["Retry-After"]
    assert ask("site", "8.8.8.2").ok and ask("server", "8.8.8.1").ok


@pytest.mark.parametrize(
    ("one", "other", "proxies", "are_same"),
    [
        ("2a00:1::1", "[2a00:1::2]:443", 0, True),
        ("2a00:1::1", "2a00:2::1", 0, False),
        ("8.8.8.1:50", "::ffff:8.8.8.1", 0, True),
        ("8.8.8.1, 9.9.9.9", "8.8.8.2, 9.9.9.9", 1, False),
        ("7.7.7.7, 8.8.8.1, 9.9.9.9", "8.8.8.1, 9.9.9.8", 1, True),
        ("10.0.0.1, 127.0.0.1", "10.0.0.2, 127.0.0.1", 0, False),
    ],
)
def test_who_counts_as_one_client(one, other, proxies, are_same):
    scopes = ({"headers": [(b"x-forwarded-for", each.encode())]} for each in (one, other))
    first, second = map(Limiter(1, proxies).client_of, scopes)
    assert (first == second) == are_same


def test_a_public_site_is_never_served_without_an_admin_key(replica, sqlite, monkeypatch):
    server = replica(sqlite, sites=["HTTPS://News.Example:443/"])
    server.call("GET", "/rec/users/ann", 401, headers={})
    server.call(
        "GET", "/rec/users/ann", headers={"X-API-Key": local_token.token_file().read_text()}
    )
    key = Access.of(Database(sqlite), [SITE]).site_key
    server.call("POST", f"/rec/recommend?key={key}", json={}, headers={"Origin": SITE})
    assert Access.of(Database(sqlite), ["http://localhost:3000"]).admin_key is None
    for site in "news.example", "https://*.example", "https://news.example:x":
        with pytest.raises(InputError, match="--site takes one origin"):
            origin_of(site)
    for name in "API_KEY", "SITE_KEY":
        monkeypatch.setenv(f"NEWSDESK_{name}", "same")
    with pytest.raises(InputError, match="its own value"):
        Access.of(Database(sqlite), [SITE])
