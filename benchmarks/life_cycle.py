"""Simulated readers use a server that starts with no model. `rec retrain` then makes a challenger,
and the readers go on until the experiment has a verdict. It runs in real time.

python -m benchmarks.life_cycle NEWS_TSV [SEED]
"""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import requests

from benchmarks.traffic import PORT, URL
from newsrec.data.crowd import Crowd
from newsrec.data.readers.articles import read_articles
from pipelines import rec

ARTICLES, READERS = 3_000, 5_000
ROUND, ROUNDS_BEFORE, MOST_ROUNDS = 500, 60, 120
SECONDS_PER_ROUND = 2


def visit(crowd: Crowd, session: requests.Session) -> None:
    """One round of visitors get a list each, and report what they did."""

    def ask(reader: int) -> dict:
        return session.post(f"{URL}/rec/recommend", json={"user": reader, "k": 6}).json()

    start, readers, events = time.monotonic(), crowd.visitors(ROUND), []
    with ThreadPoolExecutor(8) as pool:
        for reader, listed in zip(readers, pool.map(ask, readers), strict=True):
            shown = [item["id"] for item in listed["items"]]
            clicked = crowd.clicks(reader, shown)
            events.append({"id": listed["id"], "user": reader, "shown": shown, "clicked": clicked})
            if found := crowd.finds(reader):
                events.append({"id": f"view-{listed['id']}", "user": reader, "clicked": found})
    session.post(f"{URL}/rec/events", json={"events": events}).raise_for_status()
    time.sleep(max(start + SECONDS_PER_ROUND - time.monotonic(), 0))


def main(news: str, seed: str = "0") -> None:
    articles = read_articles(news).select(["id", "title", "topic"])[:ARTICLES]
    topics = dict(zip(articles["id"].to_pylist(), articles["topic"].to_pylist(), strict=True))
    crowd = Crowd(topics, READERS, int(seed))
    with tempfile.TemporaryDirectory() as folder, requests.Session() as session:
        store = f"sqlite:///{folder}/store.db"
        with rec.serve(articles=articles, store=store, port=PORT, max_replicas=1):
            for _ in range(ROUNDS_BEFORE):
                visit(crowd, session)
            start, done = time.monotonic(), rec.retrain(store=store, url=URL)
            print(f"After {time.monotonic() - start:.0f} s: {done.to_dict()}", flush=True)
            for number in range(1, 1 + MOST_ROUNDS * (done.decision == "testing")):
                visit(crowd, session)
                report = session.get(f"{URL}/rec/stats").json()["experiment"]
                if report["verdict"] not in ("too early", "undecided") or number == MOST_ROUNDS:
                    print(f"After {number * ROUND:,} more lists: {report}")
                    break


if __name__ == "__main__":
    main(*sys.argv[1:])
