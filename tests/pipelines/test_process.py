"""The command as a real process, with a Ray of its own."""

import ipaddress
import json
import signal
import subprocess
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from keygen import KeywordGenerator
from keygen.training.recipe import Recipe as KeywordRecipe
from newsbase.settings import read_yaml
from newsrec.training.recipe import Recipe as RecRecipe
from tests.support import as_options, eventually, free_port, tiny

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "pipelines.cli"]


def assert_ended(processes):
    alive = psutil.wait_procs(processes, timeout=10)[1]
    assert [each for each in alive if each.status() != psutil.STATUS_ZOMBIE] == []


def end(orphans):
    """Ray's agents take a while to notice that they are alone."""
    for each in psutil.wait_procs(orphans, timeout=5)[1]:
        with suppress(psutil.Error):
            each.kill()


def read_until(process, start):
    """What it says up to a line with this start, and its descendants at that moment."""
    said = []
    while not (said and said[-1].startswith(start)):
        said.append(process.stderr.readline())
        assert said[-1], "".join(said)
    return said, process.children(recursive=True)


def is_loopback(ip):
    address = ipaddress.ip_address(ip)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


@pytest.mark.slow
def test_training_stays_on_loopback_cleans_up_after_ctrl_c_and_resumes(
    logs, tmp_path, outside_environment
):
    settings = as_options(tiny("tanr", epochs=8, patience=8))
    command = [*COMMAND, "rec", "train", logs / "train", "--model", "tanr", "--workers", "2"]
    command += ["--out", tmp_path / "model", "--json", *settings]
    options = {
        "env": outside_environment,
        "text": True,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.PIPE,
    }
    with psutil.Popen(command, **options) as process:
        said, family = read_until(process, "Epoch 2")
        sockets = [s for each in family if each.is_running() for s in each.net_connections("inet")]
        process.send_signal(signal.SIGINT)
        out, rest = process.communicate(timeout=60)
    assert len(sockets) > 10
    assert [s for s in sockets if not all(is_loopback(a.ip) for a in (s.laddr, s.raddr) if a)] == []
    assert (process.returncode, out) == (130, "")
    assert all(
        line.startswith(("Running on Ray", "Reading", "Training", "Epoch"))
        for line in said + rest.splitlines()
    )
    assert_ended(family)
    assert not (tmp_path / "model").exists()

    again = subprocess.run(command, timeout=300, check=True, **options)
    assert "Resuming after epoch" in again.stderr
    assert len(json.loads(again.stdout)["epochs"]) == 8


@pytest.mark.slow
def test_a_killed_driver_resumes(corpus, tmp_path, outside_environment):
    command = [*COMMAND, "keywords", "train", corpus, "--model", "seq2seq", "--json"]
    command += ["--address", "local"]
    command += ["--out", tmp_path / "model", *as_options({"epochs": 12, "patience": 12})]
    options = {"env": outside_environment, "text": True, "stderr": subprocess.PIPE}
    with psutil.Popen(command, **options) as process:
        family = read_until(process, "Epoch 3")[1]
        process.kill()
    end(family)
    again = subprocess.run(command, timeout=300, check=True, stdout=subprocess.PIPE, **options)
    assert "Resuming after epoch" in again.stderr
    assert [epoch["epoch"] for epoch in json.loads(again.stdout)["epochs"]] == list(range(1, 13))


@pytest.mark.slow
def test_a_killed_sweep_resumes(corpus, tmp_path, outside_environment):
    command = [*COMMAND, "keywords", "tune", corpus, "--out", tmp_path, "--json"]
    command += ["--trials", "2", "--workers", "2", "--set", "epochs=1", "--set", "encoder=words"]
    options = {"env": outside_environment, "text": True, "stderr": subprocess.PIPE}

    def recorded():
        return [
            file
            for file in tmp_path.rglob("experiment_state-*")
            if "TERMINATED" in file.read_text()
        ]

    with psutil.Popen(command, **options) as process:
        try:
            eventually(lambda: recorded() or process.poll() is not None, 180)
            family = process.children(recursive=True)
        finally:
            process.kill()
    end(family)
    first = next(tmp_path.rglob("models/*/manifest.json"))
    written = first.stat().st_mtime

    again = subprocess.run(command, timeout=300, check=True, stdout=subprocess.PIPE, **options)
    report = json.loads(again.stdout)
    assert "Resuming the sweep" in again.stderr
    assert [trial["state"] for trial in report["trials"]] == ["finished"] * 2
    assert first.stat().st_mtime == written
    assert set(report["best"]) == {"hidden_size", "learning_rate"}
    assert KeywordGenerator.load(tmp_path / "best").generate(["央行下调利率"])[0]


@pytest.mark.slow
def test_the_server_stops_on_ctrl_c(keyword_model, tmp_path, outside_environment):
    command = [*COMMAND, "serve", "--keywords", keyword_model(), "--port", str(free_port())]
    options = {"env": outside_environment, "text": True, "stderr": subprocess.PIPE}
    with psutil.Popen(command, cwd=tmp_path, **options) as process:
        try:
            family = read_until(process, "Ready.")[1]
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
        finally:
            if process.is_running():
                process.kill()
    assert_ended(family)


SCRIPT = """
import json, os, sys, psutil, ray, requests
from pipelines import rec
from pipelines.runtime.session import session

logs, options = sys.argv[1], {"model": "tanr", "out": "model", **json.loads(sys.argv[2])}
before = dict(os.environ)
first = rec.train(logs, address="local", **options)
assert not ray.is_initialized()
added = {name for name in os.environ.keys() - before.keys() if not name.startswith("KMP_")}
assert added <= {"RAY_AUTH_TOKEN", "OMP_NUM_THREADS"}  # threadpoolctl and scikit-learn set the KMP_
with session():
    family = psutil.Process().children(recursive=True)
    addresses = [c.laddr.ip for each in family for c in each.net_connections("inet")]
    assert rec.train(logs, address="local", **options).version == first.version
    with rec.serve(rec="model", articles=logs, port=int(sys.argv[3])) as url:
        assert requests.post(f"{url}/rec/recommend", json={"k": 2}).json()["model"] == first.version
    assert ray.get(ray.remote(lambda: "still running").remote())
print(json.dumps(addresses))
"""


@pytest.mark.slow
def test_a_script_that_imports_ray_first_can_start_it_twice_and_keep_it_running(
    logs, tmp_path, outside_environment
):
    arguments = [logs / "test", json.dumps(tiny("tanr", epochs=1)), str(free_port())]
    options = {"cwd": tmp_path, "env": outside_environment, "timeout": 300}
    addresses = json.loads(
        subprocess.check_output([sys.executable, "-c", SCRIPT, *arguments], **options)
    )
    assert len(addresses) > 10
    assert all(map(is_loopback, addresses))


def test_small_inputs_never_import_ray(logs, tmp_path, outside_environment):
    script = """
import sys
from pipelines import keywords, rec
rec.prepare(sys.argv[1], out="data")
assert "torch" not in sys.modules
rec.train("data", out="model", encoder="words", epochs=1)
rec.evaluate("model", "data")
assert "ray" not in sys.modules
"""
    command = [sys.executable, "-c", script, logs / "test"]
    assert subprocess.run(command, cwd=tmp_path, env=outside_environment).returncode == 0


def test_help_imports_nothing_heavy():
    shown = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.split("|")[-1].strip() for line in shown.stderr.splitlines()}
    assert "keywords" in shown.stdout
    assert not imported & {"ray", "torch", "pyarrow", "numpy"}


def test_the_wheel_holds_every_source_file(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
    )
    packed = set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist())
    packages = [init.parent for init in ROOT.glob("*/__init__.py")]
    files = [
        f for package in packages for f in package.rglob("*.*") if "__pycache__" not in f.parts
    ]
    assert {str(file.relative_to(ROOT)) for file in files} <= packed


@pytest.mark.parametrize("file", [*ROOT.glob("configs/*-paper.yaml")], ids=lambda file: file.name)
def test_the_papers_configs_are_valid(file):
    recipe = (RecRecipe if "tanr" in file.name else KeywordRecipe).of(None, read_yaml(str(file)))
    assert (recipe.name, recipe.settings.batch_size) == (file.stem.removesuffix("-paper"), 64)
