import json
import zipfile

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from newsbase.text.sentences import SentenceEncoder
from newsrec.data.sample import write_sample
from newsrec.data.schema import Outcomes
from newsrec.data.sources import read_logs
from newsrec.evaluation.metrics import METRICS, ranking_metrics
from newsrec.local import train
from newsrec.models.base import Question
from newsrec.models.scoring import combine
from newsrec.ranker import Ranker
from pipelines import rec
from tests.support import as_options, edited, replayed, tiny


def without_labels(rows):
    return [[*row[:4], " ".join(each[:-2] for each in row[4].split())] for row in rows]


def ranks_in(text):
    return {line.split()[0]: json.loads(line.split()[1]) for line in text.splitlines()}


def test_two_workers_learn_from_every_row(ray_session, newsdesk, logs, tmp_path):
    summary = newsdesk("rec", "prepare", logs / "train", "--out", tmp_path / "data", "--json")
    assert (summary["impressions"], summary["articles"], summary["generated"]) == (1200, 800, True)
    options = ["--model", "tanr", "--workers", 2, "--json", *as_options(tiny("tanr"))]
    report = newsdesk("rec", "train", tmp_path / "data", "--out", tmp_path / "model", *options)
    assert (report["workers"], report["validation"]["impressions"]) == (2, 120)
    assert report["samples_per_second"] > 0
    impressions = read_logs(logs / "train")[1].sort_by("time")[:-120]
    assert report["epochs"][0]["rows"] == Outcomes.of(impressions).clicked.sum()
    assert newsdesk("rec", "evaluate", tmp_path / "model", logs / "test", "--json")["auc"] > 0.58
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "model"]


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_raw_and_prepared_logs_give_the_same_model(request, logs, tmp_path, workers):
    if workers > 1:
        request.getfixturevalue("ray_session")
    rec.prepare(logs / "train", out=tmp_path / "data")
    options = {"model": "tanr", "workers": workers, **tiny("tanr", epochs=2)}
    raw, prepared = (
        rec.train(source, out=tmp_path / "model", **options)
        for source in (logs / "train", tmp_path / "data")
    )
    assert raw.version == prepared.version


def test_continuing_on_several_logs_with_separate_validation_and_a_refit(
    newsdesk, logs, hub_model, tmp_path
):
    old = train(logs / "test", encoder=str(hub_model), epochs=1).save(tmp_path / "model")
    write_sample(tmp_path / "other", 140, 100, seed=1)  # the same ids, for other articles
    sources = logs / "train", tmp_path / "other" / "train"
    report = newsdesk(
        *("rec", "train", *sources, "--valid", logs / "test", "--from", tmp_path / "model"),
        *("--refit", "--out", tmp_path / "model", "--json"),
    )
    assert (report["continued_from"], report["validation"]["impressions"]) == (old, 200)
    clicks = sum(Outcomes.of(read_logs(s)[1]).clicked.sum() for s in sources)
    assert clicks < report["epochs"][0]["rows"] <= 2 * clicks  # each question has a row per click
    assert len(Ranker.load(tmp_path / "model").known) == 900


def test_the_report_of_a_replay(newsdesk, rec_model, tmp_path):
    write_sample(tmp_path, 14_000, 800)
    ranker, (articles, impressions) = Ranker.load(rec_model()), read_logs(tmp_path / "test")
    signals = replayed(impressions, articles, ranker, ranker.model.signals)
    signals = np.concatenate([signals[position] for position in sorted(signals)])
    scores = combine(ranker.model, signals, Outcomes.of(impressions).candidates, Question.SHOWN)
    expected = ranking_metrics(scores, Outcomes.of(impressions).clicked).mean(0)

    report = newsdesk("rec", "evaluate", rec_model(), tmp_path / "test", "--json")
    assert [report[m] for m in METRICS] == pytest.approx(expected, abs=1e-4)
    assert (report["protocol"], report["feedback_delay"]) == ("replay", 60)
    low, high = report["intervals"]["auc"]
    assert report["auc"] - 0.03 < low < report["auc"] < high < report["auc"] + 0.03
    by_history = report["slices"]["history"].values()
    assert sum(s["impressions"] for s in by_history) == 2000
    assert sum(s["auc"] * s["impressions"] for s in by_history) == pytest.approx(
        2000 * report["auc"]
    )
    assert set(report["slices"]["articles"]) == {"seen", "unseen"}
    assert len(report["slices"]["topic"]) == 8
    assert min(report["topic_f1"].values()) > 0.8
    assert 1 < report["topics_in_top5"] < 5
    assert 0 < report["coverage_of_top5"] <= 1
    assert report["random"]["auc"] == pytest.approx(0.5)

    static = newsdesk(
        "rec", "evaluate", rec_model(), tmp_path / "test", "--set", "live=false", "--json"
    )
    assert static["protocol"] == "static"
    assert 0.55 < static["auc"] < report["auc"] - 0.02

    newsdesk("rec", "predict", rec_model(), tmp_path / "test", "--out", tmp_path / "p.txt")
    ranks = ranks_in((tmp_path / "p.txt").read_text())
    assert list(ranks) == impressions["id"].to_pylist()
    pairs = zip(impressions["clicked"].to_pylist(), ranks.values(), strict=True)
    aucs = [roc_auc_score(labels, np.negative(order)) for labels, order in pairs]
    assert np.mean(aucs) == pytest.approx(report["auc"], abs=0.01)


def test_unlabelled_logs_are_predicted_but_not_evaluated(newsdesk, rec_model, logs, tmp_path):
    hidden = edited(logs / "test", tmp_path / "hidden", without_labels)
    report = newsdesk("rec", "predict", rec_model(), hidden, "--out", tmp_path / "p.zip", "--json")
    assert report["protocol"] == "static"
    assert "has no labels" in newsdesk.stderr
    newsdesk(
        "rec",
        "predict",
        rec_model(),
        logs / "test",
        "--out",
        tmp_path / "p.txt",
        "--set",
        "live=false",
    )
    with zipfile.ZipFile(tmp_path / "p.zip") as archive:
        assert archive.read("prediction.txt") == (tmp_path / "p.txt").read_bytes()
    assert "has no labels" in newsdesk("rec", "evaluate", rec_model(), hidden, fails=True)


def test_odd_impressions_are_counted_and_still_ranked(newsdesk, rec_model, logs, tmp_path):
    def odd(rows):
        lists = ["N1-0 N2-0", "N1-1 N2-1", "GONE-0 N1-1 N2-0"]
        return [[f"x{i}", *rows[0][1:4], each] for i, each in enumerate(lists)] + rows

    source, model = edited(logs / "test", tmp_path / "odd", odd), rec_model("tanr")
    report = newsdesk("rec", "evaluate", model, source, "--json")
    assert report["impressions"] == 201
    assert [report["skipped"][k] for k in ("no_click", "only_clicks", "missing_candidates")] == [
        1
    ] * 3
    assert "1 impressions without a click" in newsdesk("rec", "evaluate", model, source)
    newsdesk("rec", "predict", model, source, "--out", tmp_path / "p.txt")
    ranks = ranks_in((tmp_path / "p.txt").read_text())
    assert (sorted(ranks["x0"]), ranks["x2"][0], len(ranks)) == ([1, 2], 3, 203)


def test_each_evaluation_reads_its_own_files_titles(newsdesk, rec_model, logs, tmp_path):
    def shifted(rows):
        return [[row[0], *other[1:]] for row, other in zip(rows, rows[::-1], strict=True)]

    sources = logs / "test", edited(logs / "test", tmp_path, news=shifted), logs / "test"
    first, other, again = (
        newsdesk("rec", "evaluate", rec_model("tanr"), source, "--json") for source in sources
    )
    assert other["auc"] < first["auc"] - 0.05
    assert again == first


def test_mistakes_get_a_message_and_spare_the_model(newsdesk, logs, tmp_path):
    model = tmp_path / "model"
    version = train(logs / "test", encoder="words", epochs=1).save(model)
    broken = edited(logs / "train", tmp_path / "broken", lambda rows: [*rows, ["oops"]])
    for arguments, message in [
        (["train", broken, "--out", model], "behaviors.tsv, line 1201: expected"),
        (["train", tmp_path / "nowhere", "--out", model], "nowhere does not exist"),
        (["train", logs, "--out", model], "holds no behaviors.tsv"),
        (["train", logs / "test", "--out", model, "--set", "epoch=1"], "Unknown setting 'epoch'"),
        (["train", logs / "test", "--out", model, "--model", "x"], "Unknown model 'x'"),
        (["prepare", logs / "test", "--out", model], "holds a recommender model"),
        (["evaluate", logs, logs / "test"], "is not a recommender model"),
        (["evaluate", model, logs / "test", "--set", "history=3"], "cannot change now"),
    ]:
        error = newsdesk("rec", *arguments, fails=True)
        assert message in error
        assert "Traceback" not in error
    assert Ranker.load(model).version == version


def test_predict_never_overwrites_an_input(newsdesk, rec_model, logs, tmp_path):
    source = edited(logs / "test", tmp_path / "logs")
    rec.prepare(source, out=tmp_path / "data")
    (tmp_path / "link.txt").symlink_to(source / "behaviors.tsv")
    for given, out in [
        (source, source / "behaviors.tsv"),
        (source / "behaviors.tsv", source / "news.tsv"),
        (source, tmp_path / "link.txt"),
        (source, rec_model() / "manifest.json"),
        (tmp_path / "data", tmp_path / "data/manifest.json"),
    ]:
        before = out.read_bytes()
        error = newsdesk("rec", "predict", rec_model(), given, "--out", out, fails=True)
        assert "would overwrite the input" in error
        assert out.read_bytes() == before


def test_recommend_encodes_each_title_only_once(logs, hub_model, tmp_path, monkeypatch):
    train(logs / "test", encoder=str(hub_model), epochs=1).save(tmp_path / "model")
    monkeypatch.setenv("NEWSDESK_CACHE", str(tmp_path / "cache"))
    encode, sizes, lists = SentenceEncoder.__call__, [], []

    def counting(encoder, titles):
        sizes[-1] += len(titles)
        return encode(encoder, titles)

    monkeypatch.setattr(SentenceEncoder, "__call__", counting)
    for _ in range(2):
        sizes.append(0)
        lists.append([item.id for item in rec.recommend(tmp_path / "model", logs / "test", k=1)])
    assert sizes[0] > 500 and sizes[1] < 20  # the reasons encode a few variants of one title
    assert lists[0] == lists[1]


def test_a_cache_that_cannot_be_written_is_done_without(rec_model, logs, tmp_path, monkeypatch):
    model = rec_model()
    (tmp_path / "file").touch()
    monkeypatch.setenv("NEWSDESK_CACHE", str(tmp_path / "file/cache"))
    assert len(rec.recommend(model, logs / "test", ["N1"], k=2)) == 2
