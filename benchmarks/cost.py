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


def tree_bytes(root: psutil.Process) -> int:
    total = 0
    with suppress(psutil.Error):
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.Error):
                total += process.memory_full_info().pss
    return total


def main(*arguments: str) -> None:
    with tempfile.TemporaryDirectory() as cache:
        started, peak = time.perf_counter(), 0
        command = [sys.executable, "-m", "pipelines.cli", *arguments]
        process = psutil.Popen(command, env=os.environ | {"NEWSDESK_CACHE": cache})
        while process.poll() is None:
            peak = max(peak, tree_bytes(process))
            with suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
                process.wait(1.5)
    print(f"{time.perf_counter() - started:.0f} s, {peak / 1e9:.2f} GB", file=sys.stderr)
    sys.exit(process.returncode)


if __name__ == "__main__":
    main(*sys.argv[1:])
