"""What a server computes from events, a replay of its export computes too."""

import tempfile
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from newsbase.reading import DEFAULT_READING
from newsrec.data.schema import HOUR, MINUTE, TIME, Outcomes
from newsrec.data.sources import read_logs
from newsrec.models.base import Question
from newsrec.models.scoring import combine
from newsrec.recommend.query import Asker
from newsrec.signals.readers import Event
from pipelines import rec
from serve import bootstrap, transfer
from serve.engines import RecEngine
from serve.settings import ServeSettings
from serve.store import events, readers
from serve.store.database import Database
from tests.support import replayed, tiny

START = 495_000 * HOUR
IDS = [f"N{n}" for n in range(1, 7)]
IMPRESSION = st.tuples(
    st.integers(0, 3000),
    st.sampled_from("abc"),
    st.dictionaries(st.sampled_from(IDS), st.booleans(), min_size=1),
)


@pytest.fixture(scope="module")
def articles(logs):
    table = read_logs(logs / "test")[0][:6]
    published = pa.array([datetime(2026, 6, 1, tzinfo=UTC)] * 6, TIME)
    column = table.schema.field("published")
    return table.set_column(table.column_names.index("published"), column, published)


@settings(max_examples=15)
@given(st.lists(IMPRESSION, min_size=1, max_size=10, unique_by=lambda row: row[0]), st.randoms())
def test_shuffled_split_and_repeated_events_score_as_their_export(rec_model, articles, log, random):
    parts = []
    for second, reader, shown in log:
        event = Event(str(second), reader, START + 1000 * second, list(shown), [])
        parts += [event, *(replace(event, shown=[], clicked=[a]) for a in shown if shown[a])]
    end, asked = START + HOUR + MINUTE, Event("last", "a", START + HOUR + MINUTE, IDS, [])
    with tempfile.TemporaryDirectory() as folder:
        database = Database(f"sqlite:///{folder}/store.db")
        bootstrap.add_articles(database, articles.drop_columns("entity_vectors"), DEFAULT_READING)
        for part in random.sample(parts * 2, 2 * len(parts)):
            events.record(database, [part])
        engine = RecEngine(rec_model(), database, ServeSettings(window_hours=1e6))
        request = Asker(user=readers.get(database, "a", 1000)), IDS
        served = engine.recommender.score_many([request], datetime.fromtimestamp(end / 1000, UTC))
        events.record(database, [asked])
        transfer.export_logs(database, f"{folder}/logs")
        exported, impressions = read_logs(f"{folder}/logs")
    exported = exported.set_column(5, "published", articles["published"])
    ranker, last = engine.recommender.ranker, impressions.sort_by("time")[-1:]
    signals = replayed(impressions, exported, ranker, ranker.model.signals)
    signals = signals[last["position"][0].as_py()]
    expected = combine(ranker.model, signals, Outcomes.of(last).candidates, Question.SHOWN)
    np.testing.assert_allclose(served[0], expected.values, atol=1e-4)


def test_a_history_has_each_click_at_its_own_time_with_repeats(store, articles, tmp_path):
    database = Database(store)
    bootstrap.add_articles(database, articles.drop_columns("entity_vectors"), DEFAULT_READING)
    for name, minute, shown, clicked in [
        ("1", 0, ["N1", "N2"], []),
        ("2", 1, ["N3", "N4"], []),
        ("1", 2, [], ["N1"]),
        ("3", 3, [], ["N1"]),
        ("1", 4, [], ["N1"]),  # sent again
        ("4", 5, ["N5", "N6"], []),
    ]:
        events.record(database, [Event(name, "me", START + minute * MINUTE, shown, clicked)])
    assert readers.get(database, "me", 10).history() == ["N1", "N1"]
    transfer.export_logs(database, tmp_path / "out")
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
