"""Requests per second through Serve, beside an empty deployment that reads the same bodies; then a
model swap and a killed replica under load. It needs `wrk`, and sends to loopback only.

python -m benchmarks.serving REC_MODEL OTHER_REC_MODEL KEYWORD_MODEL NEWS_TSV CORPUS

For the HAProxy ingress, set RAY_SERVE_ENABLE_HA_PROXY=1 and RAY_SERVE_THROUGHPUT_OPTIMIZED=1. That
opens ports beyond loopback, so do it in a network namespace.
"""

import json
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import ray
import requests
from ray import serve

from newsrec.data.readers.articles import read_articles
from pipelines import common
from serve.apps import QUIET
from serve.client import Client
from serve.store import tables
from serve.store.database import Database

PORT, CONNECTIONS, SECONDS = 8931, 16, 5
URL = f"http://127.0.0.1:{PORT}"
SCRIPT = """
local bodies, n = {}, 0
for line in io.lines("%s") do bodies[#bodies + 1] = line end
request = function()
  n = n %% #bodies + 1
  return wrk.format("POST", nil, {["Content-Type"] = "application/json"}, bodies[n])
end
done = function(run, latency)
  local e = run.errors
  print("RESULT", run.requests * 1e6 / run.duration, latency:percentile(50) / 1e3,
        latency:percentile(99) / 1e3, e.status + e.read + e.write + e.timeout, run.requests)
end
"""


def start_load(path: str, bodies: list[dict], folder: Path, seconds: int) -> subprocess.Popen:
    (folder / "bodies").write_text("".join(f"{json.dumps(body)}\n" for body in bodies))
    (folder / "load.lua").write_text(SCRIPT % (folder / "bodies"))
    options = ["-t1", f"-c{CONNECTIONS}", f"-d{seconds}", "--timeout=30", "-s", folder / "load.lua"]
    return subprocess.Popen(["wrk", *options, URL + path], stdout=subprocess.PIPE, text=True)


def result(load: subprocess.Popen) -> list[float]:
    """Requests/s, p50 and p99 in ms, failures, requests."""
    return list(map(float, re.findall("RESULT(.*)", load.communicate()[0])[0].split()))


def lost_writes(database: Database) -> tuple[int, int]:
    """Acknowledged events that the store lacks after their replica is killed, and all of them."""

    def write(client: int) -> list[str]:
        acknowledged, deadline = [], time.monotonic() + 25
        for name in (f"{client}-{number}" for number in range(5000)):
            if time.monotonic() > deadline:
                break
            body = {"events": [{"id": name, "user": "u", "shown": ["N1"]}]}
            with suppress(requests.RequestException):
                if requests.post(f"{URL}/rec/events", json=body, timeout=30).ok:
                    acknowledged.append(name)
            time.sleep(0.02)
        return acknowledged

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        writers = pool.map(write, range(CONNECTIONS))
        time.sleep(3)
        for actor in ray.util.list_named_actors(all_namespaces=True):
            if actor["name"].startswith("SERVE_REPLICA::rec#"):
                ray.kill(ray.get_actor(**actor))
        acknowledged = {name for names in writers for name in names}
    stored = {row.id for row in database.rows(tables.impressions.select())}
    return len(acknowledged - stored), len(acknowledged)


def main(rec: str, other: str, keywords: str, news: str, corpus: str) -> None:
    ids, pick = read_articles(news)["id"].to_pylist(), random.Random(0)
    titles = [json.loads(line)["title"] for line in Path(corpus).read_text("utf-8").splitlines()]
    histories = [{"history": pick.sample(ids, 50)} for _ in range(500)]
    loads = {
        "/rec/score": [each | {"candidates": pick.sample(ids, 100)} for each in histories],
        "/rec/recommend": histories,
        "/keywords/generate": [{"titles": [title]} for title in titles],
    }
    with (
        tempfile.TemporaryDirectory() as scratch,
        common.serve(
            rec=rec,
            keywords=keywords,
            articles=news,
            store=f"sqlite:///{scratch}/store.db",
            port=PORT,
            max_replicas=1,
        ),
    ):

        @serve.deployment(
            max_ongoing_requests=64, ray_actor_options={"num_cpus": 0}, logging_config=QUIET
        )
        async def empty(request):
            await request.body()
            return {}

        folder, database = Path(scratch), Database(f"sqlite:///{scratch}/store.db")
        serve.run(empty.bind(), name="empty", route_prefix="/empty")
        for path, bodies in loads.items():
            rates = []
            for target in ("/empty", path):
                result(start_load(target, bodies, folder, 1))
                rate, p50, p99, failed, _ = result(start_load(target, bodies, folder, SECONDS))
                rates.append(rate)
                print(f"{target:20} {rate:6.0f}/s, {p50=:.1f} ms, {p99=:.1f} ms, {failed=:.0f}")
            print(f"{'':20} {rates[1] / rates[0]:.0%} of the empty deployment", flush=True)

        load = start_load("/rec/score", loads["/rec/score"], folder, 300)
        Client(URL).change("rec", str(Path(other).resolve()))
        time.sleep(1)
        load.send_signal(signal.SIGINT)
        print("Swap: {:.0f} of {:.0f} requests failed".format(*result(load)[3:]), flush=True)
        print("Killed replica: {} of {} acknowledged writes lost".format(*lost_writes(database)))


if __name__ == "__main__":
    main(*sys.argv[1:])
