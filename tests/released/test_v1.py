"""What the release stored must open, and give what it gave then. `make_v1.py` made the files."""

import gzip
import json
from datetime import UTC, datetime
from pathlib import Path

import psycopg
import pytest
import sqlalchemy as sa

from keygen import KeywordGenerator
from newsbase.io.folder import Folder
from newsrec import Recommender, formats, version_1
from newsrec.data.sources import read_logs
from newsrec.training.recipe import Recipe
from pipelines import InputError, keywords, rec
from serve.store import migrations, tables
from serve.store.database import Database
from tests.replica import Replica

V1 = Path(__file__).parent / "v1"
EXPECTED = json.loads((V1 / "expected.json").read_text())
VERSIONS = {
    name: EXPECTED[name]["evaluation"]["version"] for name in ("tanr", "tanr-live", "hybrid")
}
AT = datetime(2026, 1, 11, 12, tzinfo=UTC)
HISTORY, CANDIDATES = ["N1", "N2", "N3"], ["N50", "N51", "N52", "N53", "N4"]


def assert_holds(found, expected):
    """`found` has all that `expected` has. Intervals are left out: their draws are not stored."""
    for key, value in expected.items():
        if isinstance(value, dict) and key != "intervals":
            assert_holds(found[key], value)
        elif key != "intervals":
            assert found[key] == pytest.approx(value, abs=1e-4), key


@pytest.mark.parametrize("name", ["tanr-live", "tanr", "deepfm"])
def test_a_recommender_scores_and_evaluates_as_it_did(name):
    scores = Recommender.load(V1 / name, V1 / "logs/test").score(HISTORY, CANDIDATES, AT)
    assert scores == pytest.approx(EXPECTED[name]["scores"], abs=1e-4)
    report = rec.evaluate(V1 / name, V1 / "prepared-log")
    assert_holds(report.to_dict(), EXPECTED[name]["evaluation"])


@pytest.mark.parametrize("name", ["hybrid", "seq2seq-copy"])
def test_a_keyword_model_generates_and_evaluates_as_it_did(name):
    generator = KeywordGenerator.load(V1 / name)
    for title, expected in EXPECTED[name]["keywords"].items():
        found = {keyword.text: keyword.score for keyword in generator.generate([title], 3)[0]}
        assert found == pytest.approx(expected, abs=1e-4)
    report = keywords.evaluate(V1 / name, V1 / "prepared-corpus")
    assert_holds(report.to_dict(), EXPECTED[name]["evaluation"])


@pytest.mark.parametrize(("flag", "pooling"), [("cls_token", "cls"), ("max_tokens", "mean")])
def test_an_encoder_keeps_the_pooling_that_it_was_trained_with(flag, pooling):
    folder = Folder(V1 / "tanr-live", formats.MODEL)
    stated = {version_1.POOLING: json.dumps({f"pooling_mode_{flag}": True}).encode()}
    files = version_1.files(folder.stored_manifest, folder.stored_files | stated)
    assert json.loads(files[version_1.POOLING]) == {"pooling_mode": pooling}


def test_a_keyword_model_can_be_continued(tmp_path):
    trained = keywords.train(V1 / "prepared-corpus", previous=V1 / "hybrid", out=tmp_path / "m")
    assert trained.validation.f1 >= EXPECTED["hybrid"]["evaluation"]["f1"] - 0.1


def test_prepared_data_is_whole_and_can_be_trained_on(tmp_path):
    (articles, impressions), raw = read_logs(V1 / "prepared-log"), read_logs(V1 / "logs/test")
    # The release did not prepare subtopics.
    assert (articles.drop_columns("subtopic"), impressions) == (
        raw[0].drop_columns("subtopic"),
        raw[1],
    )
    continued = rec.train(V1 / "prepared-log", previous=V1 / "tanr-live", out=tmp_path / "rec")
    assert continued.continued_from == VERSIONS["tanr-live"]
    trained = keywords.train(V1 / "prepared-corpus", model="tfidf", out=tmp_path / "keywords")
    assert trained.validation.f1 > 0


def test_retraining_counts_a_reader_once_unless_repeats_were_asked_for(tmp_path):
    assert not Recipe.of(None, {}, V1 / "tanr-live").settings.count_repeats
    rec.train(articles=V1 / "logs/test", out=tmp_path / "new", encoder="words", count_repeats=True)
    assert Recipe.of(None, {}, tmp_path / "new").settings.count_repeats


@pytest.fixture
def released_store(store):
    """The URL of a copy of the released store, and what the release got from it."""
    if store.startswith("sqlite"):
        data = gzip.decompress((V1 / "store.db.gz").read_bytes())
        Path(store.removeprefix("sqlite:///")).write_bytes(data)
        return store, EXPECTED["sqlite"]
    with psycopg.connect(store.replace("+psycopg", "")) as connection:
        connection.execute(gzip.decompress((V1 / "store.sql.gz").read_bytes()))
    return store, EXPECTED["postgres"]


def in_order(impressions):
    return impressions.drop_columns("position").sort_by(
        [("user", "ascending"), ("id", "ascending")]
    )


def test_a_store_serves_exports_and_rolls_back(released_store, tmp_path):
    store, expected = released_store
    since = ["added", "expires"]  # the release exported neither
    released_articles, released = read_logs(V1 / "exported")
    for layout in "parquet", "mind":
        rec.export(tmp_path / layout, store=store, format=layout)
        articles, impressions = read_logs(tmp_path / layout)
        assert articles.drop_columns(since) == released_articles.drop_columns(since)
        assert in_order(impressions) == in_order(released)

    models = {"rec": V1 / "tanr-live", "keywords": V1 / "hybrid"}
    server = Replica(store, models, None, {"window_hours": 1e6})
    try:
        answer = server.post("/rec/score", user="reader", candidates=CANDIDATES)
        assert (answer["model"], answer["unknown"]) == (VERSIONS["tanr"], ["N53"])
        assert answer["scores"] == pytest.approx(expected["scores"], abs=1e-4)
        assert server.call("GET", "/keywords/health")["model"] == VERSIONS["hybrid"]
        assert server.post("/rec/rollback")["model"] == VERSIONS["tanr-live"]
        recommender = server.slots["rec"].engine.recommender
        scores = recommender.score(HISTORY, CANDIDATES, AT.replace(day=12))
        assert scores == pytest.approx(expected["live_scores"], abs=1e-4)
    finally:
        server.close()


def test_a_migrated_store_has_the_tables_of_a_new_one_and_knows_its_logs(released_store):
    store = released_store[0]
    assert rec.import_logs(V1 / "logs/test", store=store).impressions == 0
    found = sa.MetaData()
    found.reflect(Database(store).engine)

    def shapes(metadata):
        return {
            name: (
                [(c.name, c.primary_key, c.nullable) for c in t.columns],
                sum(not i.unique for i in t.indexes),
            )
            for name, t in metadata.tables.items()
        }

    assert shapes(found) == shapes(tables.metadata)


def test_a_store_is_migrated_wholly_or_not_at_all(released_store, monkeypatch):
    def sql(statement):
        return lambda connection: connection.exec_driver_sql(statement)

    store, steps = released_store[0], list(migrations.STEPS)
    add = sql("ALTER TABLE newsdesk_articles ADD COLUMN extra TEXT")
    monkeypatch.setattr(migrations, "STEPS", [*steps, add, sql("SELECT nothing FROM nowhere")])
    with pytest.raises(InputError, match="Cannot open the store"):
        Database(store)
    # If the column had stayed, or if a second opening added it again, this would fail.
    fill = sql("UPDATE newsdesk_articles SET extra = id")
    monkeypatch.setattr(migrations, "STEPS", [*steps, add, fill])
    for _ in range(2):
        rows = Database(store).rows(sa.text("SELECT id FROM newsdesk_articles WHERE extra = id"))
        assert len(rows) == 61
    monkeypatch.undo()
    with pytest.raises(InputError, match="Upgrade Newsdesk"):
        Database(store)
