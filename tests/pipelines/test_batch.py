"""`rec batch`"""

from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from newsbase.io.times import HOUR
from newsrec.data.records import to_milliseconds
from pipelines import rec
from pipelines.stages.rec import batch
from tests.replica import Replica
from tests.support import eventually

STEADY = {"explore": 0}


def lists_in(file):
    return {user: [item["id"] for item in items] for user, items in pl.read_parquet(file).rows()}


@pytest.fixture
def server(sqlite, rec_model, logs):
    """A server with readers, and with old, deleted and embargoed articles."""
    server = Replica(sqlite, {"rec": rec_model()}, None, STEADY)
    titles = pl.read_csv(logs / "test/news.tsv", separator="\t", has_header=False)[:60, 3]

    def ago(**span):
        return (datetime.now(UTC) - timedelta(**span)).isoformat()

    posted = [
        {"id": n, "title": title, "url": f"/{n}", "attributes": {"paywall": n % 3 == 0}}
        | {"published": ago(days=30) if n < 5 else ago(hours=n) if n < 59 else ago(days=-1)}
        for n, title in enumerate(titles)
    ]
    server.post("/rec/articles", articles=posted)
    events = [
        {"id": f"{n}", "user": f"u{n % 9}", "time": ago(hours=5, minutes=n)}
        | {"shown": [n % 50, (n + 7) % 50], "clicked": [n % 50]}
        for n in range(40)
    ]
    events += [{"id": "x", "clicked": [8], "time": ago(hours=4)}]
    server.post("/rec/events", events=events)
    server.call("DELETE", "/rec/articles/11")
    tally = server.slots["rec"].engine.recommender.signal_state.tally
    eventually(lambda: tally.latest > to_milliseconds(None) - 4.5 * HOUR)
    yield server
    server.close()


def test_a_stores_lists_are_those_of_the_server_and_it_is_only_read(
    server, sqlite, rec_model, address, tmp_path, monkeypatch
):
    server.call("DELETE", "/rec/users/u8")
    server.post("/rec/events", events=[{"id": "d", "user": "u1", "dismissed": [52]}])
    server.call(
        "PUT", "/rec/rules/lead", json={"pin": 1, "articles": [52, 59], "placement": "mail"}
    )
    options = {"k": 5, "placement": "mail", "per_topic": 2}
    served = {
        f"u{n}": server.recommended(user=f"u{n}", where={"paywall": False}, **options)
        for n in range(8)
    }
    server.close()

    before, out = server.database.clock(), tmp_path / "lists.parquet"
    monkeypatch.setattr(batch, "READERS_PER_BLOCK", 3)
    done = rec.batch(
        rec_model(),
        store=sqlite,
        out=out,
        filter={"paywall": False},
        address=address,
        **options,
        **STEADY,
    )
    assert lists_in(out) == served
    assert (done.readers, done.short, server.database.clock()) == (8, 0, before)
    assert [user for user, ids in served.items() if ids[0] != "52"] == ["u1"]
    item = pl.read_parquet(out)["items"][0][0]
    assert item["url"] == f"/{item['id']}" and item["title"]


def test_an_exports_lists_are_those_of_the_server(server, sqlite, rec_model, address, tmp_path):
    rec.export(tmp_path / "logs", store=sqlite)
    rec.batch(
        rec_model(),
        tmp_path / "logs",
        out=tmp_path / "out.parquet",
        k=60,
        address=address,
        **STEADY,
    )
    found = lists_in(tmp_path / "out.parquet")
    served = {f"u{n}": server.recommended(user=f"u{n}", k=60) for n in range(9)}
    assert {user: set(ids) for user, ids in found.items()} == {
        u: set(ids) for u, ids in served.items()
    }
    assert {user: ids[0] for user, ids in found.items()} == {u: ids[0] for u, ids in served.items()}


def test_the_command_takes_old_logs_rules_and_filters(newsdesk, rec_model, logs, tmp_path):
    (rules := tmp_path / "rules.yaml").write_text("lead: {pin: 2, articles: [N800]}\n")
    command = "rec", "batch", rec_model(), logs / "test", "--out", tmp_path / "lists.parquet"
    done = newsdesk(*command, "--k", 3, "--rules", rules, "--json")
    lists = lists_in(tmp_path / "lists.parquet")
    assert done["at"].startswith("2026-01-11") and done["readers"] == len(lists) > 100
    assert sum(ids[1] == "N800" for ids in lists.values()) > 0.9 * len(lists)
    assert "too few articles" in newsdesk(*command, "--filter", '{"id": ["N1", "N2"]}')
    assert "'paywal'" in newsdesk(*command, "--filter", '{"paywal": {"not": true}}', fails=True)
    assert "JSON" in newsdesk(*command, "--filter", "paywall=false", fails=True)
