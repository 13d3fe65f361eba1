"""The wall time and peak memory of one `newsdesk` command, with an empty cache.

python -m benchmarks.cost [SECONDS] rec train LOGS --out model

Memory is the proportional set size of all its processes, Ray's included. The object store is the
part of it that is shared memory. After SECONDS, the command is stopped.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil


def sizes(root: psutil.Process) -> list[tuple[float, float, str]]:
    """Each process's GB in all and in the object store, and its name."""
    found = []
    with suppress(psutil.Error):
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.Error, OSError, ValueError):
                rollup = Path(f"/proc/{process.pid}/smaps_rollup").read_text()
                whole, shared = map(int, re.findall(r"^Pss(?:_Shmem)?: +(\d+)", rollup, re.M))
                found.append((whole * 1024e-9, shared * 1024e-9, process.name()))
    return sorted(found, reverse=True)


def main(*arguments: str) -> None:
    limit = float("inf")
    if arguments[0].isdigit():
        limit, arguments = int(arguments[0]), arguments[1:]
    with tempfile.TemporaryDirectory() as cache:
        started, samples = time.perf_counter(), []
        command = [sys.executable, "-m", "pipelines.cli", *arguments]
        process = psutil.Popen(command, env=os.environ | {"NEWSDESK_CACHE": cache})
        while process.poll() is None:
            samples.append(sizes(process))
            if time.perf_counter() - started > limit:
                process.terminate()
                process.wait()
            with suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
                process.wait(1.5)
    seconds, peak = time.perf_counter() - started, max(samples, key=lambda s: sum(p[0] for p in s))
    outside_store = max(sum(whole - shared for whole, shared, _ in sample) for sample in samples)
    total = sum(whole for whole, _, _ in peak)
    print(
        f"{seconds:.1f} s, {total:.2f} GB; {outside_store:.2f} GB without the object store",
        file=sys.stderr,
    )
    print(*(f"{name} {size:.2f}" for size, _, name in peak[:8]), sep=", ", file=sys.stderr)
    sys.exit(process.returncode)


if __name__ == "__main__":
    main(*sys.argv[1:])
