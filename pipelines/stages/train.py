"""Running a training job into a model folder, in a way that resumes after an interruption."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from newsbase.io.folder import digest
from newsbase.io.location import Location
from newsbase.runner import Runner
from newsbase.training.job import Job

PACKAGES = ("keygen", "newsbase", "newsrec", "pipelines")
LIBRARIES = ("numpy", "polars", "torch")


@cache
def _code_version() -> str:
    root = Path(__file__).parents[2]
    files = sorted(file for package in PACKAGES for file in (root / package).rglob("*.py"))
    return digest(*(file.read_bytes() for file in files), *map(version, LIBRARIES))


def run_name(*identity: object) -> str:
    """Return the name under which work is kept for resuming.

    It changes with the JSON in `identity`, with Newsdesk's source, and with the libraries that
    decide the results.
    """
    return digest(json.dumps(identity, sort_keys=True), _code_version())


def checkpoints_of(out: Location) -> Location:
    """Return the folder for the checkpoints of a model: beside it, unless it is a whole bucket."""
    is_bucket = "/" not in out.path.strip("/") and not out.is_local
    return out / ".checkpoints" if is_bucket else out.beside(".checkpoints")


@contextmanager
def _checkpoint(out: Location, name: str) -> Iterator[Location]:
    """Yield the run's checkpoint file. Once written, it stays until the block succeeds."""
    runs = checkpoints_of(out)
    file, succeeded = runs / name / "state.pt", False
    try:
        yield file
        succeeded = True
    finally:
        if succeeded or not file.is_file():
            (runs / name).remove_folder()
            if runs.is_folder() and not runs.files(recursive=True):
                runs.remove_folder()


def train(job: Job[Any], runner: Runner, out: Location) -> dict[str, Any]:
    """Run the job, save its model in `out`, and return the report."""
    with _checkpoint(out, run_name(job.identity, runner.workers)) as checkpoint:
        model, report = job.run(runner, checkpoint)
        return {"model": model.name, "version": model.save(out, report), **report}
