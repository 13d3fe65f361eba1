"""What a server computes from events, a replay of its export computes too."""

import random
import tempfile
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from newsbase.io.times import HOUR, MINUTE
from newsrec.data.records import to_datetime, to_milliseconds
from newsrec.data.schema import Outcomes
from newsrec.data.sources import read_logs
from newsrec.models.base import Question
from newsrec.models.scoring import combine
from newsrec.recommend.query import Asker
from pipelines import rec
from serve.engines.rec import RecEngine
from serve.settings import ServeSettings
from serve.store import readers, snapshots, tables
from serve.store.database import Database
from tests.replica import Replica
from tests.support import eventually, replayed, tiny

START = to_milliseconds(None) - 30 * HOUR
IDS = [f"a{n}" for n in range(6)]
"""The first is deleted, and the second has no date."""
IMPRESSION = st.tuples(
    st.integers(0, 3000),
    st.sampled_from([*"abc", None]),
    st.dictionaries(
        st.sampled_from([*IDS, "unknown"]), st.sampled_from([None, None, 0, 90, 9000]), min_size=1
    ),
    st.sampled_from([None, "top"]),
)
"""Its second, its reader, the seconds until each article is clicked, and its placement."""


@pytest.fixture(scope="module")
def articles(logs):
    titles = read_logs(logs / "test")[0]["title"].to_pylist()
    dates = [None if n == 1 else to_datetime(START - n * HOUR).isoformat() for n in range(6)]
    return [
        {"id": i, "title": t, "published": d} for i, t, d in zip(IDS, titles, dates, strict=False)
    ]


def parts_of(log):
    """The events of some impressions: two halves of what was shown, and each click."""
    parts = []
    for second, reader, shown, placement in log:
        named, ids, time = {"id": str(second), "user": reader}, list(shown), START // 1000 + second
        parts.append(named | {"time": time, "shown": ids[:2], "placement": placement})
        parts += [named | {"time": time + 5, "shown": ids[2:]}] if ids[2:] else []
        parts += [
            named | {"time": time + shown[a], "clicked": [a]} for a in ids if shown[a] is not None
        ]
    return parts


def send(server, parts, draw):
    parts = draw.sample(parts * 2, 2 * len(parts))
    while parts:
        size = draw.randint(1, max(3, len(parts) // 8))
        server.post("/rec/events", events=parts[:size])
        del parts[:size]


def scores_of(engine, time):
    (reader,) = readers.get(engine.database, ["a"])
    engine.mirror.fetch(engine.lacking(reader, IDS))
    asked = Asker(user=reader, placement="top"), IDS[1:]
    return engine.recommender.score_many([asked], to_datetime(time))[0]


def assert_served_as_replayed(model, articles, log, draw):
    with tempfile.TemporaryDirectory() as folder:
        store = f"sqlite:///{folder}/store.db"
        server = Replica(store, {"rec": model}, None, {})
        server.post("/rec/articles", articles=articles)
        server.call("DELETE", "/rec/articles/a0")
        send(server, parts_of(log), draw)
        server.close()
        engine, end = server.slots["rec"].engine, to_milliseconds(None) + MINUTE
        engine.counter.follow()
        served = scores_of(engine, end)
        last = {"id": "last", "user": "a", "time": to_datetime(end).isoformat(), "placement": "top"}
        again = Replica(store, {"rec": model}, None, {})
        assert scores_of(again.slots["rec"].engine, end) == pytest.approx(served, abs=1e-4)
        again.post("/rec/events", events=[last | {"shown": IDS[1:]}])
        again.close()
        rec.export(f"{folder}/logs", store=store)
        exported, impressions = read_logs(f"{folder}/logs")
    ranker, last = engine.recommender.ranker, impressions.sort_by("time")[-1:]
    signals = replayed(impressions, exported, ranker, ranker.model.signals)
    signals = signals[last["position"][0].as_py()]
    expected = combine(ranker.model, signals, Outcomes.of(last).candidates, Question.SHOWN)
    np.testing.assert_allclose(served, expected.values, atol=1e-4)


@settings(max_examples=10)
@given(st.lists(IMPRESSION, min_size=1, max_size=10, unique_by=lambda row: row[0]), st.integers())
def test_shuffled_split_repeated_and_late_events_score_as_their_export(
    rec_model, articles, log, seed
):
    assert_served_as_replayed(rec_model(), articles, log, random.Random(seed))


def long_log(draw):
    def outcomes():
        return {each: draw.choice([None, None, None, 40]) for each in draw.sample(IDS, 3)}

    return [(n * 200, draw.choice("aaab"), outcomes(), "top") for n in range(300)]


def test_a_reader_of_several_pages_scores_as_their_export(rec_model, articles):
    assert_served_as_replayed(rec_model(), articles, long_log(draw := random.Random(0)), draw)


@pytest.mark.parametrize("taker", ["the same model", "another model"])
def test_a_snapshot_stands_for_the_changes_that_are_deleted(
    replica, store, rec_model, articles, logs, monkeypatch, tmp_path, taker
):
    server, draw, model = replica(store), random.Random(1), rec_model()
    if taker == "another model":
        rec.train(logs / "test", out=(model := tmp_path / "m"), **tiny("tanr-live", epochs=1))
    server.post("/rec/articles", articles=articles)
    send(server, parts_of(long_log(draw)), draw)
    database, end = Database(store), to_milliseconds(None)
    expected = scores_of(RecEngine(model, database, ServeSettings()), end)

    monkeypatch.setattr(snapshots, "DUE_BYTES", 0)
    monkeypatch.setattr(snapshots, "GRACE_SECONDS", 0)
    monkeypatch.setattr(snapshots, "PART_BYTES", 5000)
    server.slots["rec"].engine.counter.take_snapshot_if_due()

    def pruned():
        snapshots.prune(database)
        return not any(row.events for row in database.rows(tables.changes.select()))

    eventually(pruned)
    found = scores_of(RecEngine(model, database, ServeSettings()), end)
    assert found == pytest.approx(expected, abs=1e-4 if taker == "the same model" else 0.05)


def test_a_history_has_each_click_at_its_own_time_with_repeats(replica, store, articles, tmp_path):
    server = replica(store)
    server.post("/rec/articles", articles=articles)
    for name, minute, shown, clicked in [
        ("1", 0, ["a0", "a2"], []),
        ("2", 1, ["a3", "a4"], []),
        ("1", 2, [], ["a0"]),
        ("3", 3, [], ["a0"]),
        ("1", 4, [], ["a0"]),  # sent again
        ("4", 5, ["a5", "a1"], []),
    ]:
        event = {"id": name, "user": "me", "time": START // 1000 + 60 * minute}
        server.post("/rec/events", events=[event | {"shown": shown, "clicked": clicked}])
    assert server.call("GET", "/rec/users/me")["history"] == ["a0", "a0"]
    rec.export(tmp_path / "out", store=store)
    histories = read_logs(tmp_path / "out")[1].sort_by("time")["history"]
    assert histories.to_pylist() == [[], [], [0], [0, 0]]


def test_an_export_of_the_last_hours_judges_models_on_what_the_server_knew(sqlite, logs, tmp_path):
    cut = datetime(2026, 1, 10, 12, tzinfo=UTC)
    rec.import_logs(logs / "train", store=sqlite)
    rec.export(tmp_path / "all", store=sqlite)
    recent = rec.export(tmp_path / "recent", store=sqlite, since=cut)
    found = []
    for until in cut - timedelta(days=2), cut:
        model = tmp_path / "model"
        rec.train(logs / "train", model="popular", until=until, out=model, **tiny("popular"))
        found.append(rec.evaluate(model, tmp_path / "recent", lists=0))
    whole = rec.evaluate(model, tmp_path / "all", since=cut, lists=0)
    assert found[0].auc == found[1].auc == pytest.approx(whole.auc)
    assert found[0].impressions == recent.impressions
    rec.export(tmp_path / "recent", store=sqlite)
    assert rec.evaluate(model, tmp_path / "recent", lists=0).impressions == 1200
