"""The wall time and peak memory of one `newsdesk` command, with an empty cache.

python -m benchmarks.cost rec train LOGS --out model

Memory is the proportional set size of all its processes, Ray's and the object store included.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import psutil


def sizes(root: psutil.Process) -> list[tuple[int, str]]:
    found = []
    with suppress(psutil.Error):
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.Error):
                found.append((process.memory_full_info().pss, process.name()))
    return sorted(found, reverse=True)


def total(found: list[tuple[int, str]]) -> int:
    return sum(size for size, _ in found)


def main(*arguments: str) -> None:
    with tempfile.TemporaryDirectory() as cache:
        started, peak = time.perf_counter(), []
        command = [sys.executable, "-m", "pipelines.cli", *arguments]
        process = psutil.Popen(command, env=os.environ | {"NEWSDESK_CACHE": cache})
        while process.poll() is None:
            peak = max(peak, sizes(process), key=total)
            with suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
                process.wait(1.5)
    print(f"{time.perf_counter() - started:.0f} s, {total(peak) / 1e9:.2f} GB", file=sys.stderr)
    print(*(f"{name} {size / 1e9:.2f}" for size, name in peak[:8]), sep=", ", file=sys.stderr)
    sys.exit(process.returncode)


if __name__ == "__main__":
    main(*sys.argv[1:])
