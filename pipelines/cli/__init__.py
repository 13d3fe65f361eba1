"""The `newsdesk` command. It only parses its arguments, calls the Python API and prints."""

import atexit
import gc
import signal
import sys

import typer

from newsbase.errors import InputError
from pipelines.cli import common, keywords, rec, show

app = typer.Typer(
    help="From click logs and headlines to a served news recommender and keyword generator.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(rec.app, name="rec")
app.add_typer(keywords.app, name="keywords")
app.add_typer(common.app)


def main(arguments: list[str] | None = None) -> None:
    # Scanning torch's objects for cycles, while importing it and again at exit, takes a second.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # `kill` cleans up as Ctrl-C does
    try:
        app(arguments, prog_name="newsdesk")
    except (InputError, OSError) as error:
        print(show.inert(f"Error: {error}"), file=sys.stderr)
        sys.exit(1)
