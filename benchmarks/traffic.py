"""Generated traffic for the serving benchmarks, and wrk to send it. It goes to loopback only."""

import json
import re
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import pyarrow as pa

from newsrec.data.readers.articles import read_articles

PORT = 8931
URL = f"http://127.0.0.1:{PORT}"
SHOWN = 20
# Each @ in a body becomes a number that is new in every request.
SCRIPT = """
local bodies, n, headers = {}, 0, {["Content-Type"] = "application/json"}
for line in io.lines("%s") do bodies[#bodies + 1] = line end
request = function()
  n = n + 1
  return wrk.format("POST", nil, headers, (bodies[n %% #bodies + 1]:gsub("@", "%s-" .. n)))
end
done = function(run, latency)
  local e = run.errors
  print("RESULT", run.requests * 1e6 / run.duration, latency:percentile(50) / 1e3,
        latency:percentile(99) / 1e3, e.status + e.read + e.write + e.timeout, run.requests)
end
"""


class Result(NamedTuple):
    rate: float
    p50: float
    p99: float
    failed: float
    requests: float

    def __str__(self) -> str:
        return "{:6.0f}/s, p50 {:.1f} ms, p99 {:.1f} ms, {:.0f} failed".format(*self)


def load(path: str, bodies: list[dict], seconds: int, connections: int = 16) -> Result:
    """Post the bodies in turn, as fast as the server answers."""
    with tempfile.TemporaryDirectory() as folder:
        file, script = Path(folder, "bodies"), Path(folder, "load.lua")
        file.write_text("".join(f"{json.dumps(body)}\n" for body in bodies))
        script.write_text(SCRIPT % (file, uuid.uuid4().hex[:24]))
        options = ["-t1", f"-c{connections}", f"-d{seconds}", "--timeout=30", "-s", script]
        out = subprocess.run(["wrk", *options, URL + path], capture_output=True, text=True).stdout
    return Result(*map(float, re.findall("RESULT(.*)", out)[0].split()))


def first_articles(files: list[str], count: int) -> pa.Table:
    """Return articles with distinct titles, cards and attributes. Being undated, all are live."""
    titles = dict.fromkeys(t for file in files for t in read_articles(file)["title"].to_pylist())
    draws = np.random.default_rng(0).integers(100, size=(count, 2)).tolist()
    rows = [
        {"id": f"N{n}", "title": title, "abstract": f"{title}. {title}.", "tags": [f"tag{tag}"]}
        | {"url": f"https://example.org/news/{n}", "image": f"https://example.org/images/{n}.jpg"}
        | {"attributes": {"region": f"r{lot % 5}", "paywall": lot >= 50}}
        for n, (title, (tag, lot)) in enumerate(zip(titles, draws, strict=False))
    ]
    return pa.Table.from_pylist(rows)


class Traffic:
    """Readers who are shown 20 articles at a time, a few of which get most of the attention."""

    def __init__(self, articles: int, readers: int, click_rate: float, seed: int = 0) -> None:
        self.ids = np.array([f"N{number}" for number in range(articles)], object)
        self.readers, self.click_rate = readers, click_rate
        self.random = np.random.default_rng(seed)

    def articles(self, rows: int, columns: int) -> list[list[str]]:
        """Return lists without repeats. Places are drawn with a density of 1 / sqrt(place)."""
        places = self.random.random((rows, columns)) ** 2 * (len(self.ids) - columns)
        places = np.sort(places.astype(int), axis=1) + np.arange(columns)
        return self.ids[self.random.permuted(places, axis=1)].tolist()

    def users(self, count: int) -> list[str]:
        return [f"reader-{n:09}" for n in self.random.integers(self.readers, size=count).tolist()]

    def events(self, count: int, seconds_ago: float | None = None) -> list[dict]:
        """Return impressions whose ids are as long as UUIDs."""
        clicks = (self.random.random(count) < self.click_rate).tolist()
        ids = self.random.bytes(18 * count).hex(" ", 18).split()
        rows = zip(ids, self.users(count), self.articles(count, SHOWN), clicks, strict=True)
        events = [
            {"id": name, "user": user, "shown": shown, "clicked": shown[:click]}
            for name, user, shown, click in rows
        ]
        if seconds_ago is None:
            return events
        moment = datetime.fromtimestamp(time.time() - seconds_ago, UTC).isoformat()
        return [event | {"time": moment} for event in events]


def renewed(events: list[dict]) -> dict:
    """Return a body whose events get new ids each time that `load` sends it."""
    return {"events": [event | {"id": f"@-{n}"} for n, event in enumerate(events)]}


def replicas(root: psutil.Process | None = None) -> list[psutil.Process]:
    """Return the recommender's replicas among the descendants of a process."""
    found = []
    for process in (root or psutil.Process()).children(recursive=True):
        with suppress(psutil.Error):
            if " ".join(process.cmdline()).startswith("ray::ServeReplica:rec:"):
                found.append(process)
    return found


def peak_memory(process: psutil.Process) -> float:
    """Return the most that a process has held, in GB."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e9


@contextmanager
def server(model: str, store: str, *options: str) -> Iterator[psutil.Process]:
    """Run `newsdesk serve` with one replica for the length of the block."""
    command = [sys.executable, "-c", "from pipelines.cli import main; main()", "serve"]
    command += ["--rec", model, "--store", store, "--port", str(PORT), "--set", "max_replicas=1"]
    with psutil.Popen([*command, *options], stderr=subprocess.PIPE, text=True) as process:
        try:
            said = ""
            while "Ready." not in said:
                said += process.stderr.readline() or sys.exit(said)
            yield process
        finally:
            process.terminate()
