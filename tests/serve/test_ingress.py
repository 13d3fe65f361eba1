"""`newsdesk serve` as a user starts it: its own Ray, with HAProxy in front."""

import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import psutil
import pytest
import requests

from newsrec.data.sources import read_logs
from pipelines.runtime.ingress import has_haproxy
from serve.settings import API_KEY
from tests.support import eventually, free_port, stalled_upload

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not has_haproxy(), reason="it needs Linux")]
ROOT = Path(__file__).parents[2]


@pytest.fixture
def serving(sqlite, rec_model, logs, outside_environment):
    """A function that runs the command for the length of a block, which gets its process."""

    @contextmanager
    def run(port, *options, prefix=(), **variables):
        command = [
            *prefix,
            Path(sys.executable).with_name("newsdesk"),
            "serve",
            "--rec",
            rec_model(),
        ]
        command += ["--articles", logs / "test", "--store", sqlite, "--port", port, *options]
        environment = outside_environment | variables
        with psutil.Popen(
            list(map(str, command)), env=environment, stderr=subprocess.PIPE, text=True
        ) as server:
            try:
                said = ""
                while "Ready." not in said:
                    line = server.stderr.readline()
                    assert line, said
                    said += line
                yield server
            finally:
                with suppress(psutil.NoSuchProcess):
                    server.terminate()

    return run


@contextmanager
def load(send, clients):
    """Yields the responses so far. It ends with the block, or by itself after 90 s."""
    responses, stop, deadline = [], threading.Event(), time.monotonic() + 90

    def client(name):
        for number in range(20_000):
            if stop.is_set() or time.monotonic() > deadline:
                break
            try:
                responses.append(send(f"{name}-{number}"))
            except requests.RequestException as error:
                responses.append(error)
            time.sleep(0.03)

    threads = [threading.Thread(target=client, args=[name]) for name in range(clients)]
    for thread in threads:
        thread.start()
    try:
        yield responses
    finally:
        stop.set()
        for thread in threads:
            thread.join()


def replicas(server, kind):
    found = []
    for process in server.children(recursive=True):
        with suppress(psutil.Error):
            found += [process] if f"ServeReplica:{kind}:" in " ".join(process.cmdline()) else []
    return found


def have_ended(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                return False
    return True


def post_to(url, path, **body):
    return requests.post(url + path, json=body, timeout=60)


def check_overload_and_scaling(server, post):
    with load(lambda _: post("/keywords/generate", titles=["央行下调利率"] * 99), 8) as responses:
        eventually(lambda: {r.status_code for r in responses} == {200, 429})
        eventually(lambda: len(replicas(server, "keywords")) == 2, 60)
        assert len(replicas(server, "rec")) == 1
    assert {r.headers["Retry-After"] for r in responses if r.status_code == 429} == {"1"}
    eventually(lambda: len(replicas(server, "keywords")) == 1, 60)


def check_swaps(url, post, newsdesk, model):
    def answering():
        return {requests.get(f"{url}/rec/health", timeout=30).json()["replica"] for _ in range(20)}

    with load(lambda _: post("/rec/recommend", history=["N1"], k=20, explain=True), 4) as responses:
        eventually(lambda: len(answering()) == 2, 60)
        new = newsdesk("deploy", model, "--url", url, "--json")["version"]
        assert post("/rec/score", candidates=[]).json()["model"] == new
        newsdesk("deploy", "popular", "--share", 0.01, "--url", url)
        assert "challenger" not in newsdesk("deploy", "--rollback", "--url", url, "--json")
        old = newsdesk("deploy", "--rollback", "--url", url, "--json")["version"]
    assert Counter(r.status_code for r in responses).keys() == {200}
    assert {r.json()["model"] for r in responses} == {old, new}
    return old


def check_metrics(port, version):
    names = re.findall(r"`(ray_\w+)`", (ROOT / "docs/serving.md").read_text("utf-8"))
    assert len(names) >= 3
    scrape = partial(
        requests.get, f"http://127.0.0.1:{port}", headers={"Authorization": "Bearer t0ken"}
    )
    for wanted in (
        f'version="{version}"',
        f'model="{version}"',
        *(f"\n{name}{{" for name in names if "fallbacks" not in name),
    ):
        eventually(lambda text=wanted: text in scrape(timeout=30).text)


def test_a_server_through_overload_swaps_stalls_a_killed_replica_and_sigterm(
    serving, sqlite, rec_model, keyword_model, newsdesk, tmp_path
):
    port, metrics = free_port(), free_port()
    settings = "max_replicas=2 target_requests=1 upscale_delay=0 downscale_delay=3"
    settings += " keywords.max_requests=2 keywords.max_queued=1"
    options = [part for each in settings.split() for part in ("--set", each)]
    options += ["--keywords", keyword_model(), "--metrics-port", metrics]
    post = partial(post_to, url := f"http://127.0.0.1:{port}")

    def write(name):
        response = post("/rec/events", events=[{"id": name, "user": name, "shown": ["N1", "N2"]}])
        response.name = name
        return response

    with serving(port, *options, RAY_AUTH_TOKEN="t0ken") as server:
        assert "haproxy" in {process.name() for process in server.children(recursive=True)}
        check_overload_and_scaling(server, post)
        version = check_swaps(url, post, newsdesk, rec_model("tanr"))
        listed = post("/rec/recommend").json()["id"]
        post("/rec/events", events=[{"id": listed, "shown": ["N1", "N2"], "clicked": ["N1"]}])
        check_metrics(metrics, version)
        with ExitStack() as stalled:
            for number in range(140):  # half are too large for HAProxy to hold back
                stalled.enter_context(stalled_upload(url, 100_000 if number % 2 else 10))
            assert requests.get(f"{url}/rec/health", timeout=5).ok
            assert requests.post(f"{url}/rec/recommend", json={}, timeout=5).ok

        with load(write, 4) as writes:
            eventually(lambda: len(writes) > 20)
            for process in replicas(server, "rec"):
                process.kill()
            before = len(writes)
            eventually(lambda: len(writes) > before + 40 and writes[-1], 60)
            assert [each for each in writes if isinstance(each, Exception)] == []
            processes = server.children(recursive=True)
            server.send_signal(signal.SIGTERM)
            assert server.wait(60) == 0
    answered = [each for each in writes if isinstance(each, requests.Response)]
    assert {each.status_code for each in answered} <= {200, 503}
    # A connection that is refused or reset as the port closes was never taken.
    assert all(re.search("refused|reset", str(each)) for each in writes if each not in answered)
    eventually(lambda: have_ended(processes))
    newsdesk("rec", "export", "--store", sqlite, "--out", tmp_path / "out")
    stored = set(read_logs(tmp_path / "out")[1]["id"].to_pylist()) - {listed}
    acknowledged = {each.name for each in answered if each.ok}
    refused = {each.name for each in answered if not each.ok}
    assert acknowledged <= stored <= acknowledged | refused  # so SIGTERM cut off no answer


@pytest.fixture
def two_networks():
    """Prefixes that run a command in each of two new network namespaces, 10.9.9.1 and 10.9.9.2."""
    if not shutil.which("ip") or subprocess.run(["unshare", "--net", "true"]).returncode:
        pytest.skip("network namespaces cannot be made")
    with ExitStack() as stack:
        command = ["unshare", "--net", "sh", "-c", "echo; exec cat"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        holders = [stack.enter_context(subprocess.Popen(command, **pipes)) for _ in range(2)]
        assert all(holder.stdout.readline() for holder in holders)
        ours, theirs = (["nsenter", "--net", "--target", str(each.pid)] for each in holders)
        pair = f"ip link add ours type veth peer name theirs netns {holders[1].pid}"
        for prefix, script in (
            (
                ours,
                f"{pair}; ip link set lo up; ip address add 10.9.9.1/24 dev ours;"
                " ip link set ours up",
            ),
            (theirs, "ip address add 10.9.9.2/24 dev theirs; ip link set theirs up"),
        ):
            subprocess.run([*prefix, "sh", "-ec", script], check=True)
        yield ours, theirs


CONNECT = """
import socket, sys
print(*(port for port in sys.argv[1:] if not socket.socket().connect_ex(("10.9.9.1", int(port)))))
"""


@pytest.mark.parametrize("key", [None, "sesame"])
def test_another_network_reaches_only_an_api_with_a_key_and_kill_leaves_nothing(
    serving, two_networks, key
):
    ours, theirs = two_networks
    options, variables = (["--host", "10.9.9.1"], {API_KEY: key}) if key else ([], {})
    with serving(8000, *options, prefix=ours, **variables) as server:
        listeners = subprocess.check_output([*ours, "ss", "-Hltun"], text=True).splitlines()
        addresses = [line.split()[4] for line in listeners]
        ports = {address.rpartition(":")[2] for address in addresses}
        reached = subprocess.check_output(
            [*theirs, sys.executable, "-c", CONNECT, *ports], text=True
        )
        assert {"8000", "30000"} <= ports
        assert reached.split() == (["8000"] if key else [])
        assert [each for each in addresses if "127.0.0.1" not in each] == (
            ["10.9.9.1:8000"] if key else []
        )
        time.sleep(1)
        processes = server.children(recursive=True)
        os.kill(server.pid, signal.SIGKILL)
    eventually(lambda: have_ended(processes), 15)
