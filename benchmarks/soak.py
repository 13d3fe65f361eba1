"""Mixed traffic on `newsdesk serve` and PostgreSQL, through a deployment, a killed replica and a
restart of the database. It reports the statuses, the lost writes and the replica's memory.

python -m benchmarks.soak REC_MODEL OTHER_REC_MODEL NEWS_TSV STORE_URL RESTART_COMMAND [MINUTES]
"""

import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable

import pyarrow.parquet as pq
import requests

from benchmarks.traffic import URL, Traffic, first_articles, replicas, server
from pipelines import rec

ARTICLES, READERS = 3_000, 50_000


class Soak:
    def __init__(self, seconds: float, titles: list[str]) -> None:
        self.end, self.titles = time.monotonic() + seconds, titles
        self.statuses: Counter[tuple[str, object]] = Counter()
        self.acknowledged: set[str] = set()

    def bodies(self) -> list[tuple[str, float, Callable[[Traffic], dict]]]:
        """Return each client's route, its requests per second, and what it sends."""

        def article(traffic: Traffic) -> dict:
            number = int(traffic.random.integers(len(self.titles)))
            return {"articles": [{"id": f"N{number}", "title": self.titles[number]}]}

        def score(traffic: Traffic) -> dict:
            return {"user": traffic.users(1)[0], "candidates": traffic.articles(1, 100)[0]}

        return [
            *[("recommend", 20, lambda traffic: {"user": traffic.users(1)[0]})] * 3,
            ("recommend", 0.2, lambda traffic: {"user": traffic.users(1)[0], "explain": True}),
            ("score", 20, score),
            ("events", 20, lambda traffic: {"events": traffic.events(1)}),
            ("events", 9, lambda traffic: {"events": traffic.events(100)}),
            ("articles", 0.5, article),
        ]

    def client(self, seed: int, route: str, rate: float, make: Callable[[Traffic], dict]) -> None:
        traffic, session = Traffic(ARTICLES, READERS, 0.3, seed), requests.Session()
        while (start := time.monotonic()) < self.end:
            body = make(traffic)
            try:
                status = session.post(f"{URL}/rec/{route}", json=body, timeout=60).status_code
            except requests.RequestException as error:
                status = type(error).__name__
            self.statuses[route, status] += 1
            if route == "events" and status == 200:
                self.acknowledged.update(event["id"] for event in body["events"])
            time.sleep(max(start + 1 / rate - time.monotonic(), 0))


def main(model: str, other: str, news: str, store: str, restart: str, minutes: str = "20") -> None:
    articles, step = first_articles([news], 2 * ARTICLES), float(minutes) * 3
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(articles[:ARTICLES], f"{folder}/articles.parquet")
        with server(model, store, "--articles", f"{folder}/articles.parquet") as process:
            soak = Soak(20 * step, articles["title"].to_pylist())
            faults = {
                2: lambda: replicas(process)[0].kill(),
                4: lambda: rec.deploy(other, url=URL),
                7: lambda: subprocess.run(restart, shell=True, check=True),
            }
            clients = [
                threading.Thread(target=soak.client, args=[seed, *each])
                for seed, each in enumerate(soak.bodies())
            ]
            for client in clients:
                client.start()
            for number in range(1, 21):
                time.sleep(max(soak.end - (20 - number) * step - time.monotonic(), 0))
                memory = [f"{each.memory_info().rss / 1e9:.2f} GB" for each in replicas(process)]
                print(f"{number * step / 60:4.1f} min", *memory, flush=True)
                faults.get(number, lambda: None)()
            for client in clients:
                client.join()
        rec.export(f"{folder}/logs", store=store)
        stored = pq.read_table(f"{folder}/logs/behaviors.parquet", columns=["impression_id"])
    lost = soak.acknowledged.difference(stored["impression_id"].to_pylist())
    print(*(f"{key}: {n:,}" for key, n in sorted(soak.statuses.items(), key=str)), sep="\n")
    print(f"{len(lost)} of {len(soak.acknowledged):,} acknowledged events were lost.")


if __name__ == "__main__":
    main(*sys.argv[1:])
