"""What is happening, on stderr."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

LOG_SECONDS = 10
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    console.print(message)


@contextmanager
def bar(label: str, is_logged: bool = True) -> Iterator[Callable[..., None]]:
    """Yield `show(done, total, label=...)`.

    A terminal gets a bar. A log file gets a line every LOG_SECONDS, if `is_logged`.
    """
    columns = "{task.description}", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    logged = time.monotonic()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bars:
        task = bars.add_task(label, total=None)

        def show(done: int, total: int, label: str = label) -> None:
            nonlocal logged
            bars.update(task, completed=done, total=total, description=label)
            if is_logged and not console.is_terminal and time.monotonic() - logged > LOG_SECONDS:
                logged = time.monotonic()
                say(f"{label}: {done:,} of {total:,}")

        yield show
