"""Choosing a runner: this process for small inputs, and otherwise Ray."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING

from newsbase.io.download import is_url
from newsbase.runner import LocalRunner, Runner, Source

if TYPE_CHECKING:
    from pipelines.runtime.runner import RayRunner

PREPARING_SLACK = 4
"""Preparing is so quick that Ray pays for its start only with this many times the usual size."""


def default_address() -> str | None:
    """Return RAY_ADDRESS, unless it is a dashboard's URL, which only `ray job` can use."""
    address = os.environ.get("RAY_ADDRESS")
    return None if is_url(address) else address


@contextmanager
def on_ray(
    sources: Sequence[Source], address: str | None, workers: int | None = None, sweep: bool = False
) -> Iterator["RayRunner"]:
    """Yield a runner on Ray, after checking the first rows of each source without it."""
    for source in sources:
        source.parse_start()
    from pipelines.runtime.runner import RayRunner  # importing Ray takes seconds
    from pipelines.runtime.session import session

    # Ray clears up after a stopped trial only through its dashboard. Tune prints on stdout.
    with redirect_stdout(sys.stderr), session(address, dashboard=sweep):
        runner = RayRunner(workers)
        runner.scaling()  # refuses too many workers before any long work
        yield runner


@contextmanager
def runner_for(
    sources: Sequence[Source],
    address: str | None,
    workers: int | None = None,
    is_large: bool = False,
    slack: float = 1,
) -> Iterator[Runner]:
    """Yield a runner on Ray if there is an address, several workers or much data.

    With `slack`, that many times as much data as usual stays in this process.
    """
    is_small = not is_large and sum(each.size / each.SMALL_BYTES for each in sources) <= slack
    if is_small and not (address or default_address()) and (workers or 1) == 1:
        yield LocalRunner()
    else:
        with on_ray(sources, address, workers) as runner:
            yield runner
