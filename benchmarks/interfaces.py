"""The time of every command, Python function and route, on a small and a large generated input.

python -m benchmarks.interfaces [commands | routes]

A command's time includes starting Python. A function is called in a process that has already done
its imports. Both include starting Ray where the input needs it. A route's time is the median of one
client's requests, to a recommender made from the articles alone. The models have
`encoder=words`; `benchmarks.encoding` times the encoder.
"""

import http.client
import itertools
import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path
from statistics import median
from typing import Any

from newsbase import progress
from pipelines import keywords, rec

SIZES = {"small": (2_000, 500, 2_000), "large": (120_000, 20_000, 60_000)}
"""Impressions, articles and titles."""
SEED, PORT, REQUESTS = 41, 8141, 30
OFFLINE = {"encoder": "words"}
Call = tuple[str, list[str], dict[str, Any]]
"""A command, its arguments and its options."""


def calls(impressions: int, articles: int, titles: int, store: str) -> Iterator[Call]:
    sizes = {"impressions": impressions, "articles": articles}
    yield "rec sample", [], {"out": "logs", "seed": SEED, **sizes}
    yield "check", ["logs/train"], {}
    yield "rec prepare", ["logs/train"], {"out": "data"}
    yield "rec train", ["logs/train"], {"out": "rec", "config": OFFLINE}
    yield "rec evaluate", ["rec", "logs/test"], {}
    yield "rec predict", ["rec", "logs/test"], {"out": "ranks.txt"}
    yield "rec recommend", ["rec", "logs/test"], {}
    yield "rec batch", ["rec", "logs/test"], {"out": "lists.parquet"}
    yield "rec import", ["logs/test"], {"store": store}
    yield "rec export", [], {"out": "exported", "store": store}
    yield "keywords sample", [], {"out": "titles", "rows": titles, "seed": SEED}
    yield "keywords prepare", ["titles/train.jsonl"], {"out": "corpus"}
    yield "keywords train", ["titles"], {"out": "keywords", "config": OFFLINE}
    yield "keywords evaluate", ["keywords", "titles"], {}
    yield "keywords generate", ["keywords", "titles/test.jsonl"], {"out": "tags.jsonl"}


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def as_command(name: str, arguments: list[str], options: dict[str, Any]) -> None:
    words = [sys.executable, "-m", "pipelines.cli", *name.split(), *arguments]
    words += [f"--{key}={value}" for key, value in options.items() if key != "config"]
    words += [f"--set={key}={value}" for key, value in options.get("config", {}).items()]
    subprocess.run(words, check=True, capture_output=True)


def as_function(name: str, arguments: list[str], options: dict[str, Any]) -> None:
    family, _, function = name.replace("import", "import_logs").rpartition(" ")
    getattr(keywords if family == "keywords" else rec, function)(*arguments, **options)


def requests(number: int) -> Iterator[tuple[str, str, Any]]:
    ids, user = [f"N{n}" for n in range(1 + number, 101 + number)], f"reader-{number}"
    event = {"id": f"event-{number}", "user": user, "shown": ids[:20], "clicked": ids[:2]}
    article = {"id": f"new-{number}", "title": f"Night trains add {number} routes"}
    yield "POST", "/rec/articles", {"articles": [article]}
    yield "POST", "/rec/events", {"events": [event]}
    yield "POST", "/rec/score", {"history": ids[:50], "candidates": ids}
    yield "POST", "/rec/recommend", {"user": user}
    yield "POST", "/rec/recommend?explain", {"user": user, "explain": True}
    yield "POST", "/rec/similar", {"article": ids[0]}
    yield "POST", "/rec/trending", {}
    yield "POST", "/rec/topics", {"titles": [article["title"]]}
    yield "POST", "/rec/readers", {}
    yield "GET", "/rec/articles?q=falcons", None
    yield "GET", f"/rec/articles/{article['id']}", None
    yield "DELETE", f"/rec/articles/{article['id']}", None
    yield "PUT", "/rec/rules/lead", {"block": True, "articles": ids[:1]}
    yield "GET", "/rec/rules", None
    yield "DELETE", "/rec/rules/lead", None
    yield "GET", f"/rec/users/{user}", None
    yield "DELETE", f"/rec/users/{user}", None
    for path in "stats", "models", "feeds", "health":
        yield "GET", f"/rec/{path}", None
    yield "POST", "/keywords/generate", {"titles": [article["title"]]}


def time_requests(key: str) -> None:
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {key}"}
    connection = http.client.HTTPConnection("127.0.0.1", PORT)

    def milliseconds(method: str, path: str, body: Any) -> float:
        started, data = time.perf_counter(), None if body is None else json.dumps(body)
        connection.request(method, path, data, headers)
        answer = connection.getresponse()
        if (text := answer.read()) and answer.status >= 400:
            raise RuntimeError(f"{method} {path}: {text.decode()}")
        return 1000 * (time.perf_counter() - started)

    rounds = [list(itertools.starmap(milliseconds, requests(n))) for n in range(REQUESTS)]
    for (method, path, _), *times in zip(requests(0), *rounds, strict=True):
        print(f"{method} {path}: {median(times):.1f} ms", flush=True)


def time_commands(sizes: tuple[int, int, int]) -> None:
    stores = (f"sqlite:///{Path.cwd()}/{name}.db" for name in ("command", "function"))
    for command, function in zip(*(calls(*sizes, store) for store in stores), strict=True):
        times = (
            seconds(lambda c=command: as_command(*c)),
            seconds(lambda f=function: as_function(*f)),
        )
        print(
            f"{command[0]}: {times[0]:.1f} s as a command, {times[1]:.2f} s from Python", flush=True
        )


def time_routes(sizes: tuple[int, int, int]) -> None:
    logs = rec.sample("logs", impressions=100, articles=sizes[1], seed=SEED).test
    rec.train(articles=logs, out="rec", **OFFLINE)
    keywords.train(keywords.sample("titles", rows=500).train, out="keywords", epochs=1, **OFFLINE)
    key = os.environ.setdefault("NEWSDESK_API_KEY", secrets.token_hex())
    served, started = {"rec": "rec", "keywords": "keywords", "articles": logs}, time.perf_counter()
    with rec.serve(**served, site="https://example.org", port=PORT) as url:
        print(f"serve: {time.perf_counter() - started:.1f} s from Python", flush=True)
        time_requests(key)
        print(f"deploy: {seconds(lambda: rec.deploy('popular', url=url)):.1f} s from Python")


def main(*parts: str) -> None:
    progress.console.quiet = True
    for part in parts or ("commands", "routes"):
        if part == "commands":
            with tempfile.TemporaryDirectory() as folder, chdir(folder):  # this does the imports
                for call in calls(200, 100, 200, "sqlite:///first.db"):
                    as_function(*call)
        for name, sizes in SIZES.items():
            print(f"{name}: {sizes}")
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                {"commands": time_commands, "routes": time_routes}[part](sizes)


if __name__ == "__main__":
    main(*sys.argv[1:])
