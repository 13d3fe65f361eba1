"""The contract that every model in the registry keeps."""

import math
from datetime import UTC, datetime

import numpy as np
import pytest

from newsrec import Recommender
from newsrec.local import read_logs, train
from newsrec.metrics import ranking_metrics
from newsrec.models import MODELS
from newsrec.ranker import Ranker
from newsrec.replay import Replay
from newsrec.schema import Outcomes, milliseconds
from newsrec.scoring import score_impressions
from newsrec.summary import Summary
from tests.support import edited, tiny

AT = datetime(2026, 1, 11, tzinfo=UTC)
HISTORY, CANDIDATES = ["N1", "N2", "N3"], ["N700", "N701", "N702", "N4"]


@pytest.fixture(params=MODELS)
def name(request):
    return request.param


@pytest.fixture
def recommender(name, rec_model, logs):
    return Recommender.load(rec_model(name), logs / "test")


def test_it_finds_the_planted_interests(name, rec_model, logs):
    ranker, (articles, impressions) = Ranker.load(rec_model(name)), read_logs(logs / "test")
    counts = ranker.counts_before(Summary.of(impressions, len(articles)).start, articles)
    impressions = Replay(milliseconds(articles["published"]), 60_000).run(impressions, counts)
    scores = score_impressions(ranker.model, ranker.encode(articles), impressions)
    auc = ranking_metrics(scores, Outcomes.of(impressions).clicked)[:, 0].mean()
    assert auc == pytest.approx(0.5, abs=0.06) if name == "random" else auc > 0.55, auc


def test_a_request_scores_the_same_alone_and_in_a_batch(recommender):
    long = [f"N{i}" for i in range(1, 301)]
    requests = [(long, long), ([], CANDIDATES), (HISTORY, CANDIDATES), (long, CANDIDATES * 2)]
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
    history = [f"N{i}" for i in range(1, 200)]
    newest = history[-recommender.ranker.settings.history :]
    assert recommender.score(history, CANDIDATES, AT) == recommender.score(newest, CANDIDATES, AT)


def test_recommendations_are_the_best_scores_and_their_reasons_add_up(recommender):
    for history in HISTORY, []:
        items = recommender.recommend(history, 3, AT, explain=True)
        scores = recommender.score(history, [item.id for item in items], AT)
        assert [item.score for item in items] == pytest.approx(sorted(scores)[::-1], abs=1e-4)
        for item in filter(lambda item: item.reasons, items):
            assert sum(item.reasons.parts.values()) == pytest.approx(item.score, abs=1e-4)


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
    assert suffixes == {".json", ".safetensors"}
