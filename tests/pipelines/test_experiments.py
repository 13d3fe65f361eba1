import csv
import json

import pytest
import ray

from newsbase.settings import read_yaml
from newsrec.ranker import Ranker
from newsrec.training.recipe import Recipe
from pipelines import rec
from pipelines.experiments import rec_comparison as compare
from tests.support import as_options, edited, eventually, tiny


def rows_of(file):
    with file.open(encoding="utf-8-sig") as text:
        return list(csv.DictReader(text))


@pytest.mark.slow
def test_a_sweep_survives_a_failure_stops_poor_trials_and_frees_their_workers(
    ray_session, newsdesk, logs, tmp_path
):
    (tmp_path / "space.yaml").write_text("learning_rate: [0.005, 1e30, 1e-7]\n")
    settings = tiny("tanr", epochs=10, patience=10)
    command = ["rec", "tune", logs / "train", "--model", "tanr", "--out", tmp_path, "--json"]
    command += ["--space", tmp_path / "space.yaml", "--search", "grid", *as_options(settings)]
    report = newsdesk(*command)
    states = {trial["learning_rate"]: trial["state"] for trial in report["trials"]}
    assert states == {0.005: "finished", 1e30: "failed", 1e-7: "stopped early"}
    assert "NaN" in (tmp_path / "trials.csv").read_text("utf-8")
    assert report["seconds_saved"] > 0
    best = Ranker.load(tmp_path / "best")
    assert Recipe.of(None, read_yaml(str(tmp_path / "best.yaml"))).settings == best.settings
    assert report["best"] == {"learning_rate": best.settings.learning_rate}
    assert list(tmp_path.rglob("events.out.tfevents.*"))
    eventually(lambda: ray.available_resources().get("CPU") == ray.cluster_resources()["CPU"], 60)
    assert newsdesk(*command)["trials"] == report["trials"]
    assert "Resuming" in newsdesk.stderr


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ("negativs: [1]", "Unknown setting 'negativs'"),
        ("negatives: [0]", "negatives=0"),
        ("negatives: 4", "over a list"),
        ("negatives: {uniform: [1, 4]}", "cannot take a range"),
        ("topic_weight: {log: [0, 1]}", "above 0"),
        ("valid_share: [0.1, 0.2]", "comparable"),
    ],
)
def test_a_bad_space_is_refused_before_any_trial(newsdesk, logs, tmp_path, space, message):
    (tmp_path / "s.yaml").write_text(space)
    options = "--out", tmp_path, "--space", tmp_path / "s.yaml"
    assert message in newsdesk("rec", "tune", logs / "train", *options, fails=True)


@pytest.mark.slow
def test_compare_writes_every_table_and_resumes(ray_session, newsdesk, logs, tmp_path, monkeypatch):
    monkeypatch.setattr(compare, "ATTENTION", {"none": (False, False), "both": (True, True)})
    monkeypatch.setattr(compare, "TOPIC_WEIGHTS", (0.2,))

    def renamed(rows):
        return [[row[0], row[1].replace("food", "<b>美食$x$"), *row[2:]] for row in rows]

    sources = (edited(logs / part, tmp_path / part, news=renamed) for part in ("train", "test"))
    command = ["rec", "compare", *sources, "--out", tmp_path / "out", "--seeds", 1, "--json"]
    command += ["--models", "popular,tanr", *as_options(tiny("tanr", epochs=2))]
    report = newsdesk(*command)
    table = {(row["model"], row["protocol"]): row for row in report["models"]}
    assert list(table)[:2] == [("popular", "static"), ("popular", "replay")]
    assert table["popular", "replay"]["auc"] > 0.55
    assert table["tanr", "static"]["verdict"] == "reference"
    sizes = {file.stem: len(rows_of(file)) for file in (tmp_path / "out").glob("*.csv")}
    assert sizes == {"models": 3, "topics": 8, "topic_f1": 8, "attention": 2, "topic_weight": 1}
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert (page.count("<svg"), page.count("&lt;b&gt;美食$x$"), "<b>" in page) == (5, 4, False)

    next((tmp_path / "out" / "runs").glob("popular-0-*")).unlink()
    again = newsdesk(*command)
    assert "3 runs, 1 at a time; 2 are done already" in newsdesk.stderr
    assert json.dumps(again["models"][2:]) == json.dumps(report["models"][2:])


@pytest.mark.slow
def test_other_code_compares_and_tunes_afresh(ray_session, logs, tmp_path, capsys, monkeypatch):
    def run():
        options = {"out": tmp_path, "epochs": 1}
        rec.compare(logs / "train", logs / "test", models=["random"], seeds=1, **options)
        rec.tune(logs / "train", model="random", space={"seed": [1]}, search="grid", **options)
        return capsys.readouterr().err

    run()
    monkeypatch.setattr("pipelines.stages.train._code_version", lambda: "other")
    said = run()
    assert "0 are done already" in said
    assert "Resuming" not in said
