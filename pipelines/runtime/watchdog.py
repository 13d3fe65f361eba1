"""Ending a private Ray's processes when their driver is killed. This file runs as a script.

After `kill -9`, Ray's agents and HAProxy would stay, and hold on to their ports.
"""

import os
import select
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import psutil


@contextmanager
def watching(roots: Iterable[int]) -> Iterator[None]:
    """End these processes and their descendants when the block or this process ends."""
    command = [sys.executable, "-P", __file__, *map(str, roots)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as watchdog:
        try:
            yield
        finally:
            with suppress(OSError):  # a forked child may hold the pipe open, so closing is no sign
                os.write(watchdog.stdin.fileno(), b".")  # type: ignore[union-attr]


def main(pids: list[int]) -> None:
    roots = [process for process in psutil.process_iter() if process.pid in pids]
    seen, driver = set(roots), os.getppid()
    while True:
        for root in roots:  # once a parent is dead, its children can no longer be found
            with suppress(psutil.Error):
                seen.update(root.children(recursive=True))
        seen = {process for process in seen if process.is_running()}
        if select.select([sys.stdin], [], [], 1)[0] or os.getppid() != driver:
            break
    for process in seen:
        with suppress(psutil.Error):  # psutil checks that the id has not been reused
            process.kill()


if __name__ == "__main__":
    main(list(map(int, sys.argv[1:])))
