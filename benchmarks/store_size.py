"""A server that takes millions of impressions in batches: its rate, its store and its memory, and
how long it then takes to start. It runs `newsdesk serve` with one replica, on SQLite.

python -m benchmarks.store_size REC_MODEL NEWS_TSV [IMPRESSIONS [FILE]]

The store is kept as FILE, for `rec batch` or `rec export` to be timed on.
"""

import shutil
import sys
import tempfile
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
import pyarrow.parquet as pq
import requests

from benchmarks.traffic import URL, Traffic, first_articles, peak_memory, replicas, server
from serve.list_ids import Origin, new_list_id
from serve.store.database import Database

ARTICLES, BATCH, IN_FLIGHT = 3_000, 1_000, 3
MODEL, PLACEMENTS = "0123456789abcdef", [f"box-{n}" for n in range(8)]
SPAN_SECONDS = 6 * 24 * 3600


def post(body: bytes) -> None:
    headers = {"Content-Type": "application/json"}
    requests.post(f"{URL}/rec/events", body, headers=headers, timeout=60).raise_for_status()


def send(traffic: Traffic, impressions: int) -> None:
    """Send six days of traffic in time order. So it is counted as it arrives.

    Each impression has the id of a list in an experiment, which is the costliest case.
    """
    batches, start = impressions // BATCH, time.monotonic()
    with ThreadPoolExecutor(IN_FLIGHT) as pool:
        sent = deque()
        for left in range(batches, 0, -1):
            events = traffic.events(BATCH, seconds_ago=60 + SPAN_SECONDS * left / batches)
            for number, event in enumerate(events):
                event["id"] = new_list_id(
                    Origin(MODEL, PLACEMENTS[number % len(PLACEMENTS)], 2 + hash(event["user"]) % 2)
                )
            sent.append(pool.submit(post, msgspec.json.encode({"events": events})))
            if len(sent) > IN_FLIGHT:
                sent.popleft().result()
        for each in sent:
            each.result()
    print(f"{impressions / (time.monotonic() - start):,.0f} events/s", flush=True)


def main(model: str, news: str, count: str = "10000000", keep: str | None = None) -> None:
    impressions = int(count)
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(first_articles([news], ARTICLES), f"{folder}/articles.parquet")
        store = f"sqlite:///{folder}/store.db"
        with server(model, store, "--articles", f"{folder}/articles.parquet"):
            pass

        def size() -> int:
            return sum(file.stat().st_size for file in Path(folder).glob("store.db*"))

        empty = size()
        for label in "Empty store", "Full store":
            start = time.monotonic()
            with server(model, store) as process:
                print(f"{label}: ready in {time.monotonic() - start:.1f} s", flush=True)
                if label == "Empty store":
                    send(Traffic(ARTICLES, impressions // 10, click_rate=0.3), impressions)
                    time.sleep(45)
                    print(f"{(size() - empty) / impressions:.0f} bytes an impression")
                stats = requests.get(f"{URL}/rec/stats", timeout=60)
                seconds, rows = stats.elapsed.total_seconds(), len(stats.json()["rows"])
                print(f"Stats: {rows:,} rows in {1000 * seconds:.0f} ms")
                requests.post(f"{URL}/rec/recommend", json={}, timeout=60).raise_for_status()
                print(f"The replica's peak: {peak_memory(replicas(process)[0]):.2f} GB", flush=True)
        if keep:
            Database(store).empty_log()
            shutil.move(f"{folder}/store.db", keep)


if __name__ == "__main__":
    main(*sys.argv[1:])
