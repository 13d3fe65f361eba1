"""What sets naml, lstur, miner and tanr-plm apart, and a base model's score as a signal."""

import numpy as np
import polars as pl
import pytest
import torch

from newsbase.errors import InputError
from newsbase.reading import Reading
from newsrec import Recommender
from newsrec.data.schema import reader_keys
from newsrec.data.sources import read_logs
from newsrec.local import train
from newsrec.ranker import Ranker
from newsrec.recommend.query import Asker
from newsrec.signals.readers import Reader
from pipelines import rec
from tests.support import as_long_form, tiny

HISTORY, CANDIDATES = ["N1", "N2", "N3"], ["N700", "N701", "N702"]


def test_naml_reads_each_view(rec_model, logs):
    recommender = Recommender.load(rec_model("naml"), logs / "test")
    views = [{}, {"abstract": "The Harbor Falcons win"}, {"topic": "sports"}, {"subtopic": "cup"}]
    recommender.add([{"id": str(n), "title": "Rain"} | view for n, view in enumerate(views)])
    assert len(set(recommender.score(HISTORY, list("0123")))) == 4


def test_lstur_uses_what_it_learned_of_a_reader_unless_they_are_unknown_or_erased(rec_model, logs):
    recommender = Recommender.load(rec_model("lstur"), logs / "test")
    table = recommender.ranker.model.long_term
    users = read_logs(logs / "train")[1]["user"].unique().to_pylist()
    known = users[int(table(torch.tensor(reader_keys(users))).norm(dim=1).argmax())]
    askers = [None, "stranger", Reader(known, erased=1), known, Reader(known)]
    nobody, stranger, erased, named, stored = (
        recommender.score_many([(Asker(history=HISTORY[:1], user=user), CANDIDATES)])[0]
        for user in askers
    )
    assert nobody == stranger == erased != named == stored


def test_lstur_keeps_only_the_readers_of_the_logs_that_it_continues_on(rec_model, logs):
    log = as_long_form(logs / "test" / "behaviors.tsv")
    gone = log["user_id"][0]
    reading = Reading(articles=logs / "test" / "news.tsv")
    rest = log.filter(pl.col("user_id") != gone)
    before = Ranker.load(rec_model("lstur")).model.long_term
    after = train(rest, None, rec_model("lstur"), reading, epochs=1, learning_rate=1e-9)
    keys = after.model.long_term.keys
    assert set(keys.tolist()) == {0, *reader_keys(rest["user_id"].unique())}
    assert before(keys).any()
    torch.testing.assert_close(after.model.long_term(keys), before(keys), atol=1e-5, rtol=0)


def test_miner_scores_as_if_it_formed_each_interest(rec_model, logs):
    recommender = Recommender.load(rec_model("miner"), logs / "test")
    model, rows = recommender.ranker.model, recommender.catalogue.rows([*HISTORY, CANDIDATES[0]])
    encodings = recommender.edition(None).moment.scorer.articles.encodings
    vectors, codes, targets, topics = (
        encodings[n][rows] for n in ("vector", "codes", "target", "topic")
    )
    logits = codes[:-1].T + model.same_topic * (topics[:-1] == topics[-1])
    interests = logits.softmax(1) @ vectors[:-1]
    expected = (interests @ targets[-1]).softmax(0) @ (interests @ vectors[-1])
    assert recommender.score(HISTORY, CANDIDATES[:1]) == pytest.approx([expected.item()], abs=1e-4)


@pytest.mark.parametrize("layers", [0, 1])
def test_tanr_plm_trains_and_saves_only_its_top_layers(logs, layers):
    ranker = train(logs / "test", "tanr-plm", **tiny("tanr-plm", epochs=1, tuned_layers=layers))
    saved = [name for name in ranker.model.state_dict() if name.startswith("network.")]
    assert bool(saved) == bool(layers)
    assert all(".layer.0." in name for name in saved)


def test_a_base_models_score_is_a_signal_that_is_fitted_on_later_days(logs, tmp_path):
    base, out = tmp_path / "base", tmp_path / "model"
    rec.train(logs / "train", model="tanr", until="2026-01-08", out=base, **tiny("tanr"))
    settings = tiny("tanr-live", signals="age", hidden_size=0, base_model=str(base))
    rec.train(logs / "train", out=out, **settings)
    alone = Recommender.load(base, logs / "test").score(HISTORY, CANDIDATES)
    with pytest.raises(InputError, match="after the base model's logs"):
        rec.train(logs / "train", until="2026-01-08", out=out, **settings)
    base.rename(tmp_path / "gone")

    rec.train(logs / "test", previous=out, out=out)
    recommender = Recommender.load(out, logs / "test")
    model = recommender.ranker.model
    assert model.signals == ["age", "base_score"]
    model.weights[:, 0], weight = 0, float(model.weights[0, 1])
    assert weight > 0
    assert recommender.score(HISTORY, CANDIDATES) == pytest.approx(
        weight * np.array(alone), abs=1e-3
    )
    assert recommender.recommend(HISTORY, 1, explain=True)[0].reasons.parts["history"]


def test_leaving_out_idle_articles_changes_no_rank(rec_model, logs, tmp_path, monkeypatch):
    idle = pl.DataFrame({"id": [f"I{n}" for n in range(500)], "title": "Idle"})
    articles = pl.DataFrame(read_logs(logs / "test")[0].select(["id", "title", "topic"]))
    tables = {"articles": pl.concat([idle, articles], how="diagonal"), "out": tmp_path / "p.txt"}
    ranks = []
    for enough in 10_000, 10:
        monkeypatch.setattr("newsrec.data.logs.ENOUGH_ARTICLES", enough)
        rec.predict(rec_model(), logs / "test" / "behaviors.tsv", **tables)
        ranks.append(tables["out"].read_text())
    assert ranks[0] == ranks[1]
