"""The contract that every model in the registry keeps."""

import math
from datetime import UTC, datetime

import numpy as np
import pytest

from newsrec import Recommender
from newsrec.data.sources import read_logs
from newsrec.local import train
from newsrec.models import MODELS
from newsrec.models.base import SignalModel
from newsrec.recommend.query import Asker
from pipelines import rec
from tests.support import edited, tiny

AT = datetime(2026, 1, 11, tzinfo=UTC)
HISTORY, CANDIDATES = ["N1", "N2", "N3"], ["N700", "N701", "N702", "N4"]


@pytest.fixture(params=MODELS)
def name(request):
    return request.param


@pytest.fixture
def recommender(name, rec_model, logs):
    return Recommender.load(rec_model(name), logs / "test")


@pytest.mark.parametrize(
    "model", [name for name in MODELS if MODELS[name].features != ("identity",)]
)
def test_it_finds_the_planted_interests(model, planted, tmp_path):
    rec.train(planted[0], model=model, out=tmp_path, **tiny(model))
    assert rec.evaluate(tmp_path, planted[1]).auc > 0.85


def test_the_baselines_find_nothing_and_what_everyone_clicks(rec_model, tmp_path):
    logs = rec.sample(tmp_path, impressions=14_000, articles=800).test
    assert rec.evaluate(rec_model("random"), logs).auc == pytest.approx(0.5, abs=0.03)
    assert rec.evaluate(rec_model("popular"), logs).auc > 0.6


def test_a_request_scores_the_same_alone_and_in_a_batch(recommender):
    long = [f"N{i}" for i in range(1, 301)]
    requests = [(long, long), ([], CANDIDATES), (HISTORY, CANDIDATES), (long, CANDIDATES * 2)]
    requests = [(Asker(history=history), candidates) for history, candidates in requests]
    alone = recommender.score(HISTORY, CANDIDATES, AT)
    assert recommender.score_many(requests, AT)[2] == pytest.approx(alone, abs=1e-4)
    assert recommender.score(HISTORY, CANDIDATES[1:2], AT) == pytest.approx(alone[1:2], abs=1e-4)


def test_an_article_scores_the_same_whatever_it_was_encoded_with(recommender):
    title = recommender.catalogue.titles[0]
    recommender.add([{"id": "alone", "title": title}])
    recommender.add([{"id": "long", "title": "word " * 100}, {"id": "beside", "title": title}])
    first, second = recommender.score(HISTORY, ["alone", "beside"], AT)
    assert first == pytest.approx(second, abs=1e-4)


def test_unknown_ids_are_ignored_in_a_history_and_null_as_candidates(recommender):
    scores = recommender.score(["X", *HISTORY], ["X", *CANDIDATES], AT)
    assert scores == pytest.approx([None, *recommender.score(HISTORY, CANDIDATES, AT)], abs=1e-4)
    assert recommender.score(["X"], ["X"]) == [None]
    assert recommender.score(HISTORY, []) == []


def test_an_empty_history_gets_a_finite_order(recommender, name):
    scores = recommender.score([], CANDIDATES, AT)
    assert all(map(math.isfinite, scores))
    assert len(set(scores)) > 1 or name == "random"


def test_empty_and_unknown_titles_are_finite(recommender):
    recommender.add([{"id": "empty", "title": ""}, {"id": "odd", "title": "qzx wvk 鑫"}])
    for history in HISTORY, ["empty"], ["odd"]:
        assert all(map(math.isfinite, recommender.score(history, ["empty", "odd", "N1"], AT)))


def test_only_the_newest_clicks_count(recommender):
    history = [f"N{i}" for i in range(10, 200)]
    newest = history[-recommender.ranker.settings.history :]
    assert recommender.score(history, CANDIDATES, AT) == recommender.score(newest, CANDIDATES, AT)


def test_recommendations_come_best_first_and_their_reasons_add_up(recommender, name):
    for history in HISTORY, []:
        items = recommender.recommend(history, 3, AT, explain=True)
        scores = [item.score for item in items]
        assert scores == sorted(scores, reverse=True)
        if not issubclass(MODELS[name], SignalModel):  # these answer each question differently
            ids = [item.id for item in items]
            assert scores == pytest.approx(recommender.score(history, ids, AT), abs=1e-4)
        totals = [item.reasons and sum(item.reasons.parts.values()) for item in items]
        assert totals == (pytest.approx(scores, abs=1e-4) if "tanr" in name else [None] * 3)


def test_it_trains_without_topics_and_loads_as_it_was_saved(name, logs, tmp_path):
    def without_topics(rows):
        return [[row[0], "", *row[2:]] for row in rows]

    source = edited(logs / "test", tmp_path / "logs", news=without_topics)
    ranker = train(source, name, **tiny(name, epochs=1, precision="bf16"))
    ranker.save(tmp_path / "model")
    before, after = Recommender(ranker), Recommender.load(tmp_path / "model", source)
    before.add(read_logs(source)[0])
    scores = after.score(HISTORY, CANDIDATES, AT)
    assert np.isfinite(scores).all()
    assert scores == before.score(HISTORY, CANDIDATES, AT)
    suffixes = {path.suffix for path in (tmp_path / "model").rglob("*.*")}
    assert suffixes - {".txt"} == {".json", ".safetensors"}
