"""Small inputs that many tests build."""

import atexit
import json
import shutil
import socket
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.tasks import write_random_bert
from newsbase.runner import LocalBlocks, LocalRunner
from newsbase.text.headlines import headlines
from newsrec.data.logs import Logs
from newsrec.data.schema import Outcomes
from newsrec.data.summary import Summary
from newsrec.models import MODELS
from newsrec.signals.definitions import SIGNALS
from newsrec.signals.evidence import Requests
from newsrec.signals.replay import Replay

TINY = {
    "epochs": 6,
    "patience": 6,
    "dropout": 0,
    "batch_size": 32,
    "embeddings": "random",
    "embedding_size": 24,
    "filters": 32,
    "attention_size": 16,
    "hidden_size": 32,
    "heads": 4,
    "encoder": "words",
    "precision": "fp32",
    "learning_rate": 0.01,
}


@cache
def tiny_bert():
    """A tiny BERT with random weights, in the layout of a Hugging Face model."""
    folder = Path(tempfile.mkdtemp(prefix="bert"))
    atexit.register(shutil.rmtree, folder)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    return write_random_bert(folder, num_hidden_layers=1, **sizes)


def tiny(model, **more):
    known = MODELS[model].Settings.model_fields
    settings = {key: value for key, value in TINY.items() if key in known}
    if model == "tanr-plm":
        settings |= {"encoder": str(tiny_bert()), "encoder_rate": 0.01, "learning_rate_decay": 1}
    return settings | {"lists": 20} | ({"training_lists": 100} if "prior" in known else {}) | more


def windows(impressions, articles, ranker, listed=False, since=0):
    """The windows of a replay of a table of impressions."""
    summary = Summary.of(impressions, len(articles), since)
    logs = Logs("log", articles, LocalBlocks.of([impressions]), since, summary, False, {})
    scorer, found = ranker.scorer(articles), []
    replay = Replay.of(
        logs, lambda: scorer, ranker.counts, LocalRunner(), lambda b: np.full(len(b), listed)
    )
    list(replay.map(lambda window: found.append(window) or [], lambda: scorer).tables())
    return found


def replayed(impressions, articles, ranker, names=SIGNALS):
    """Each impression's signals, as a mapping from its position to [candidates, names]."""
    found = {}
    for window in windows(impressions, articles, ranker):
        shown = Outcomes.of(window.impressions).candidates
        requests = Requests.of(window.impressions)
        values = shown.like(window.scorer.signals(list(names), requests, shown, window.counts()))
        found |= {at: values[i] for i, at in enumerate(window.impressions["position"].to_pylist())}
    return found


def as_log(impressions, ids):
    """A table of impressions as a user's table, which also gives the histories."""
    rows = []
    for row in impressions.to_pylist():
        pairs = list(zip(row["candidates"], row["clicked"], strict=True))
        rows.append(
            {"user_id": row["user"], "time": row["time"], "context": row["context"] or ""}
            | {"history": [ids[a] for a in row["history"]]}
            | {"candidates": " ".join(f"{ids[a]}-{click:d}" for a, click in pairs)}
        )
    return pl.DataFrame(rows)


def as_options(settings):
    return [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]


def write_logs(folder, articles, impressions):
    """Articles as (id, topic, title); impressions as (time, history, candidates)."""
    folder.mkdir(parents=True, exist_ok=True)
    news = (f"{i}\t{topic}\t\t{title}\t\t\t[]\t[]\n" for i, topic, title in articles)
    (folder / "news.tsv").write_text("".join(news), "utf-8")
    rows = ("\t".join([str(n), f"U{n}", *row]) + "\n" for n, row in enumerate(impressions, 1))
    (folder / "behaviors.tsv").write_text("".join(rows), "utf-8")
    return folder


def write_planted(folder, part):
    """Logs in which each reader clicks one topic alone. `test` has other articles than `train`."""
    rng = np.random.default_rng(["train", "test"].index(part))
    made = headlines(300, rng)
    topics, ids = np.array([each.topic for each in made]), np.array([f"N{n}" for n in range(300)])
    impressions = []
    for minute, topic in enumerate(rng.choice(topics, 500)):
        *history, click = rng.choice(ids[topics == topic], 5, replace=False)
        shown = [f"{click}-1", *(f"{each}-0" for each in rng.choice(ids[topics != topic], 4))]
        impressions.append((str(1_767_571_200 + 60 * minute), " ".join(history), " ".join(shown)))
    return write_logs(
        folder / part, zip(ids, topics, (m.title for m in made), strict=True), impressions
    )


def edited(source, target, behaviors=lambda rows: rows, news=lambda rows: rows):
    """A copy of some logs, with each file's rows (lists of fields) passed through a function."""
    target.mkdir(parents=True, exist_ok=True)
    for name, change in ("behaviors.tsv", behaviors), ("news.tsv", news):
        rows = [line.split("\t") for line in (source / name).read_text("utf-8").splitlines()]
        (target / name).write_text("".join("\t".join(row) + "\n" for row in change(rows)), "utf-8")
    return target


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), "utf-8")
    return path


def eventually(condition, seconds=30):
    """Waits for something to become true, and returns it."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.05)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def as_long_form(behaviors):
    """A behaviors.tsv as a frame with one row per article shown, and no histories."""
    names = ["impression_id", "user_id", "time", "history", "shown"]
    frame = pl.read_csv(behaviors, separator="\t", has_header=False, new_columns=names)
    return (
        frame.with_columns(pl.col("shown").str.split(" "))
        .explode("shown")
        .select(
            "impression_id",
            "user_id",
            pl.col("time").str.to_datetime("%m/%d/%Y %I:%M:%S %p"),
            article_id=pl.col("shown").str.head(-2),
            clicked=pl.col("shown").str.ends_with("1"),
        )
    )


def with_earlier_clicks(rows):
    """Rows of a behaviors.tsv, with each history replaced by the reader's earlier clicks."""

    def moment(row):
        return time.strptime(row[2], "%m/%d/%Y %I:%M:%S %p")

    clicks = {}
    for row in sorted(rows, key=moment):
        clicked = [(moment(row), each[:-2]) for each in row[4].split() if each.endswith("1")]
        clicks.setdefault(row[1], []).extend(clicked)
    earlier = (" ".join(a for at, a in clicks[row[1]] if at < moment(row)) for row in rows)
    return [[*row[:3], history, row[4]] for row, history in zip(rows, earlier, strict=True)]


def stalled_upload(url, sent=10):
    """A connection that has sent the start of a request's body, and sends no more."""
    connection = socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2])), timeout=30)
    head = "POST /rec/score HTTP/1.1\r\nHost: localhost\r\nContent-Length: 500000\r\n\r\n"
    connection.sendall(head.encode() + b" " * sent)
    return connection


def tags_of(corpus):
    """A taxonomy of all keywords in a file of JSON lines."""
    return pl.read_ndjson(corpus)["keywords"].explode().unique().sort().to_frame("tag")
