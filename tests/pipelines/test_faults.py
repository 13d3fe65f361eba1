"""What goes wrong in long jobs, done to real processes."""

import json
import os
import signal
import subprocess
import sys
from unittest import mock

import psutil
import pytest
from pyarrow import fs

from newsbase import progress
from newsbase.io.location import Location
from newsbase.runner import LocalRunner
from newsrec.ranker import Ranker
from newsrec.training.task import RecTask
from pipelines import InputError, rec
from pipelines.stages.train import checkpoints_of
from tests.support import as_options, tiny

SAVE_UNTIL_KILLED = """
import os, signal, sys
from newsbase.io.location import Location
from newsrec.ranker import Ranker
write = Location.write
def write_and_die(file, data):
    write(file, data)
    os.kill(os.getpid(), signal.SIGKILL)
Location.write = write_and_die
Ranker.load(sys.argv[1]).save(sys.argv[2])
"""


@pytest.mark.slow
def test_training_outlives_a_killed_worker(ray_session, newsdesk, logs, tmp_path):
    command = "rec", "train", logs / "train", "--model", "tanr", "--workers", 2, "--json"
    command += tuple(as_options(tiny("tanr", epochs=4, batch_size=8)))
    say, killed = progress.say, []

    def say_and_kill(message):
        say(message)
        if message.startswith("Epoch 2") and not killed:
            family = psutil.Process().children(recursive=True)
            killed.append(next(p for p in family if p.name().startswith("ray::RayTrainW")))
            killed[0].kill()

    with mock.patch.object(progress, "say", say_and_kill):
        report = newsdesk(*command, "--out", tmp_path / "model")
    assert "A worker failed" in newsdesk.stderr
    assert "Resuming after epoch" in newsdesk.stderr
    assert [epoch["epoch"] for epoch in report["epochs"]] == [1, 2, 3, 4]


@pytest.fixture
def interrupted(logs, tmp_path):
    """A function that trains, whose first call was interrupted after its second epoch."""

    def train(**changes):
        options = {"model": "tanr", "out": tmp_path / "model", **tiny("tanr", epochs=3)}
        return rec.train(logs / "test", **options | changes)

    def interrupt(message):
        if message.startswith("Epoch 2"):
            raise KeyboardInterrupt

    with mock.patch.object(progress, "say", interrupt), pytest.raises(KeyboardInterrupt):
        train()
    return train


def test_an_interrupted_run_resumes_to_the_same_model(interrupted, tmp_path, capsys):
    resumed = interrupted()
    assert "Resuming after epoch 2" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    assert resumed.version == interrupted().version


def test_other_settings_data_or_code_start_afresh(interrupted, capsys, monkeypatch):
    interrupted(seed=1)
    interrupted(until="2026-01-11 20:00")
    monkeypatch.setattr("pipelines.stages.train._code_version", lambda: "other")
    interrupted()
    assert "Resuming" not in capsys.readouterr().err


def test_checkpoints_go_only_after_success(interrupted, capsys):
    for owner, step, error in (LocalRunner, "train", InputError), (Ranker, "save", OSError):
        with mock.patch.object(owner, step, side_effect=error), pytest.raises(error):
            interrupted()
    capsys.readouterr()
    interrupted()
    assert "Resuming after epoch 3" in capsys.readouterr().err


def test_the_checkpoints_of_a_whole_bucket_are_inside_it():
    store = fs.SubTreeFileSystem("/nowhere", fs.LocalFileSystem())
    found = [checkpoints_of(Location(store, path, path)).path for path in ("news", "news/model")]
    assert found == ["news/.checkpoints", "news/model.checkpoints"]


def test_saving_prepared_data_again_spares_a_run_that_reads_it(logs, tmp_path):
    def prepare_again(message):
        if message.startswith("Reading") and str(tmp_path) in message:
            rec.prepare(logs / "train", out=tmp_path / "data")

    rec.prepare(logs / "test", out=tmp_path / "data")
    with mock.patch.object(progress, "say", prepare_again):
        trained = rec.train(tmp_path / "data", model="popular", out=tmp_path / "model")
    assert trained.validation.impressions == 20
    assert rec.check(tmp_path / "data").impressions == 1200


def test_a_kill_while_saving_leaves_the_previous_model(rec_model, tmp_path):
    version = Ranker.load(rec_model()).save(tmp_path)
    command = [sys.executable, "-c", SAVE_UNTIL_KILLED, rec_model("tanr"), tmp_path]
    assert subprocess.run(command, check=False).returncode == -signal.SIGKILL
    assert len(list(tmp_path.glob("files-*"))) == 2
    assert Ranker.load(tmp_path).version == version


@pytest.fixture
def small_disk(tmp_path):
    if os.geteuid() or subprocess.call(["mount", "-t", "tmpfs", "-o", "size=2m", "none", tmp_path]):
        pytest.skip("only root can mount a small disk")
    yield tmp_path
    subprocess.check_call(["umount", "--lazy", tmp_path])


def test_a_full_disk_leaves_the_previous_data_and_model(newsdesk, logs, rec_model, small_disk):
    data, model = small_disk / "data", small_disk / "model"
    newsdesk("rec", "prepare", logs / "test", "--out", data)
    version = Ranker.load(rec_model()).save(model)
    disk = os.statvfs(small_disk)
    (small_disk / "filler").write_bytes(bytes(disk.f_bavail * disk.f_frsize - 24_000))
    for command in ("prepare", "--out", data), ("train", "--model", "popular", "--out", model):
        error = newsdesk("rec", *command, logs / "train", fails=True)
        assert "No space left on device" in error
        assert "Traceback" not in error
    report = newsdesk("rec", "evaluate", model, data, "--json")
    assert (report["version"], report["impressions"]) == (version, 200)


def test_a_nan_loss_is_a_clear_stop(newsdesk, logs, rec_model, tmp_path):
    version = Ranker.load(rec_model()).save(tmp_path)
    settings = as_options(tiny("tanr", learning_rate=1e30))
    command = "rec", "train", logs / "test", "--model", "tanr", "--out", tmp_path
    assert "NaN" in newsdesk(*command, *settings, fails=True)
    assert Ranker.load(tmp_path).version == version


def test_a_later_nan_keeps_the_best_epoch(newsdesk, logs, tmp_path):
    class Poisoned(RecTask):
        def measure(self, rows):
            self.model.register_forward_hook(lambda model, batch, loss: loss * float("nan"))
            return super().measure(rows)

    command = "rec", "train", logs / "test", "--model", "tanr", "--out", tmp_path, "--json"
    with mock.patch("newsrec.training.job.RecTask", Poisoned):
        report = newsdesk(*command, *as_options(tiny("tanr", epochs=3)))
    assert "NaN or infinite, so training stopped. Epoch 1 is kept" in newsdesk.stderr
    assert (report["diverged"], report["best_epoch"]) == (True, 1)
    assert all(weight.isfinite().all() for weight in Ranker.load(tmp_path).model.parameters())


def test_a_truncated_or_newer_model_is_refused_by_name(newsdesk, rec_model, logs, tmp_path):
    Ranker.load(rec_model()).save(tmp_path)
    command = "rec", "evaluate", tmp_path, logs / "test"
    os.truncate(weights := next(tmp_path.rglob("weights.safetensors")), 100)
    assert f"{weights} is missing or truncated" in newsdesk(*command, fails=True)
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    (tmp_path / "manifest.json").write_text(json.dumps(manifest | {"format_version": 99}))
    assert f"{tmp_path} has format version 99" in newsdesk(*command, fails=True)
