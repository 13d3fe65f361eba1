"""Write the version 1 files, and the results that the release got from them, from generated data.

This must run on the released code, from a checkout of commit 20fe138:

    PYTHONPATH=. python /path/to/make_v1.py OUT postgresql://USER@HOST/EMPTY_DATABASE
"""

import gzip
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, redirect_stdout
from datetime import UTC, datetime
from io import StringIO
from pathlib import Path

import requests

from keygen import KeywordGenerator
from newsrec import Recommender
from pipelines import cluster

COMMAND = [sys.executable, "-m", "pipelines.cli"]
URL = "http://127.0.0.1:8941"
RECOMMENDERS = {
    "tanr-live": "encoder=words adapter_size=2",
    "tanr": "embeddings=random embedding_size=8 filters=8 attention_size=4",
    "deepfm": "embedding_size=4 hidden_size=4",
}
GENERATORS = {
    "hybrid": "hidden_size=8",
    "seq2seq-copy": "embedding_size=8 hidden_size=8",
}
AT = datetime(2026, 1, 11, 12, tzinfo=UTC)
HISTORY, CANDIDATES = ["N1", "N2", "N3"], ["N50", "N51", "N52", "N53", "N4"]
ARTICLE = {"id": "posted", "title": "Harbor Falcons win the cup", "published": "2026-01-11T06:00Z"}
EVENTS = [
    {"id": "e1", "user": "reader", "time": "2026-01-11T07:00Z", "shown": ["N50", "posted"]},
    {"id": "e1", "user": "reader", "time": "2026-01-11T07:01Z", "clicked": ["posted"]},
    {"id": "e2", "user": "reader", "time": "2026-01-11T08:00Z", "clicked": ["N51"]},
]


def newsdesk(line):
    """Run a command in this process, and return its JSON."""
    from pipelines.cli import app

    with redirect_stdout(printed := StringIO()):
        app(line.split(), standalone_mode=False)
    return json.loads(printed.getvalue()) if "--json" in line else None


def train(family, data, name, settings):
    options = " ".join(f"--set {each}" for each in f"{settings} epochs=3 batch_size=16".split())
    newsdesk(f"{family} train {data} --model {name} --out {name} {options}")


def make_folders():
    newsdesk("rec sample --out logs --impressions 210 --articles 60")
    newsdesk("keywords sample --out corpus --rows 200")
    newsdesk("rec prepare logs/train --out prepared-train")
    newsdesk("rec prepare logs/test --since 2026-01-11T03:00Z --out prepared-log")
    newsdesk("keywords prepare corpus/train.jsonl --test-share 0.2 --out prepared-corpus")
    lines = Path("corpus/test.jsonl").read_text().splitlines()[:3]
    titles = [json.loads(line)["title"] for line in lines]
    expected = {}
    for name, settings in RECOMMENDERS.items():
        train("rec", "prepared-train", name, settings)
        recommender = Recommender.load(name, "logs/test")
        expected[name] = {
            "scores": recommender.score(HISTORY, CANDIDATES, AT),
            "evaluation": newsdesk(f"rec evaluate {name} prepared-log --json"),
        }
    for name, settings in GENERATORS.items():
        train("keywords", "prepared-corpus", name, settings)
        found = KeywordGenerator.load(name).generate(titles, 3)
        expected[name] = {
            "keywords": {
                title: {keyword.text: keyword.score for keyword in keywords}
                for title, keywords in zip(titles, found, strict=True)
            },
            "evaluation": newsdesk(f"keywords evaluate {name} prepared-corpus --json"),
        }
    return expected


def post(route, **body):
    response = requests.post(f"{URL}/rec/{route}", json=body, timeout=60)
    response.raise_for_status()
    return response.json()


def make_store(store):
    """tanr serves, tanr-live is there to roll back to, and one article is deleted."""
    subprocess.run([*COMMAND, "rec", "import", "logs/test", "--store", store], check=True)
    options = f"--rec tanr-live --keywords hybrid --store {store} --set window_hours=1000000"
    server = subprocess.Popen(
        [*COMMAND, "serve", *options.split(), "--port", URL[-4:]], stderr=subprocess.PIPE, text=True
    )
    try:
        next(line for line in server.stderr if line.startswith("Ready."))
        post("articles", articles=[ARTICLE])
        post("events", events=EVENTS)
        requests.delete(f"{URL}/rec/articles/N53", timeout=60).raise_for_status()
        subprocess.run([*COMMAND, "deploy", "tanr", "--url", URL], check=True)
        time.sleep(1)
        scores = post("score", user="reader", candidates=CANDIDATES)["scores"]
    finally:
        server.send_signal(signal.SIGINT)
        server.wait()
    subprocess.run([*COMMAND, "rec", "export", "--store", store, "--out", "exported"], check=True)
    from serve.engines import RecEngine
    from serve.settings import ServeSettings
    from serve.store.database import Database

    Recommender.recommend = lambda *_: []  # the engine's trial list would fade the counts to today
    engine = RecEngine("tanr-live", Database(store), ServeSettings(window_hours=1e6))
    later = AT.replace(day=12)
    return {"scores": scores, "live_scores": engine.recommender.score(HISTORY, CANDIDATES, later)}


def main(out, postgres):
    os.environ["PYTHONPATH"] = os.getcwd()
    Path(out).mkdir(parents=True)
    os.chdir(out)
    with cluster.session():
        expected = make_folders()
    expected["sqlite"] = make_store("sqlite:///store.db")
    with closing(sqlite3.connect("store.db")) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    Path("store.db.gz").write_bytes(gzip.compress(Path("store.db").read_bytes()))
    expected["postgres"] = make_store(postgres)
    dump = subprocess.check_output(["pg_dump", "--inserts", "--no-owner", postgres], text=True)
    sql = "".join(line for line in dump.splitlines(True) if not line.startswith(("\\", "--")))
    Path("store.sql.gz").write_bytes(gzip.compress(sql.encode()))
    Path("expected.json").write_text(json.dumps(expected, indent=1) + "\n")
    for folder in ("corpus", "prepared-train", "logs/train"):
        shutil.rmtree(folder)
    for file in [*Path().glob("store.db-*"), Path("store.db")]:
        file.unlink()


if __name__ == "__main__":
    main(*sys.argv[1:])
