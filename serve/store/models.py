"""Deployed models. The store keeps a copy of each, so that every machine can load it, and so that
training into the same folder again changes neither what is served nor what a rollback brings back.
"""

import json
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import sqlalchemy as sa

from newsbase.errors import InputError
from newsbase.io.folder import MANIFEST, Folder
from newsrec.data.records import to_milliseconds
from serve.store import dialects
from serve.store.database import Database
from serve.store.experiments import RUNNING, Experiment, running
from serve.store.tables import configured, deployments, experiments, model_files, rejected

KEPT = 3
PART_BYTES = 4 << 20


class Lineup(NamedTuple):
    """What the replicas of one kind are to serve."""

    version: str
    experiment: Experiment | None = None


def _stack(kind: str) -> sa.Select:
    return (
        sa.select(deployments).where(deployments.c.kind == kind).order_by(deployments.c.seq.desc())
    )


def current(database: Database, kind: str) -> str | None:
    rows = database.rows(_stack(kind).limit(1))
    return rows[0].model if rows else None


def since(database: Database, kind: str) -> int | None:
    """Return when the serving model was deployed, if that is known."""
    return database.rows(_stack(kind).limit(1))[0].time


def lineup(database: Database, kind: str) -> Lineup:
    experiment = running(database) if kind == "rec" else None
    version = str(current(database, kind))
    return Lineup(version, experiment if experiment and experiment.control == version else None)


def last_change(database: Database, kind: str) -> int:
    """Return the sequence number of what a rollback would undo, or else 0."""
    if experiment := lineup(database, kind).experiment:
        return experiment.seq
    rows = database.rows(_stack(kind))
    return rows[0].seq if len(rows) > 1 else 0


def manifest_of(database: Database, version: str) -> dict[str, Any]:
    """Return a stored model's manifest as it was saved, or nothing if the model has gone."""
    rows = database.rows(sa.select(model_files.c.data).filter_by(model=version, name=MANIFEST))
    return json.loads(rows[0].data) if rows else {}


def previous(database: Database, kind: str) -> str:
    if len(rows := database.rows(_stack(kind))) < 2:
        raise InputError(f"There is no earlier {kind} model to roll back to.")
    return rows[1].model


def upload(database: Database, folder: Folder) -> None:
    """Copy a model into the store, in small transactions so that other writes need not wait."""
    manifest = folder.stored_manifest | {"subfolder": "files"}
    if manifest_of(database, manifest["version"]):  # it is written last
        return
    files = {f"files/{name}": data for name, data in folder.stored_files.items()}
    for name, data in (files | {MANIFEST: json.dumps(manifest).encode()}).items():
        for start in range(0, len(data) or 1, PART_BYTES):
            part = manifest["version"], name, start, data[start : start + PART_BYTES]
            with database.transaction() as connection:
                dialects.put(connection, model_files, [part])


@contextmanager
def downloaded(database: Database, version: str) -> Iterator[Path]:
    """Yield a temporary copy of a stored model's folder."""
    if not manifest_of(database, version):
        raise InputError(f"The store has no model {version}.")
    query = sa.select(model_files).where(model_files.c.model == version)
    with tempfile.TemporaryDirectory(prefix="newsdesk-") as folder:
        for (part,) in database.paged(query, model_files.c.name, model_files.c.start, size=1):
            path = Path(folder, part.name)
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("ab") as file:
                file.write(part.data)
        yield Path(folder)


def in_use() -> sa.CompoundSelect:
    """Return a query for the versions that are deployed or are being tested."""
    return sa.union(
        sa.select(deployments.c.model), RUNNING.with_only_columns(experiments.c.challenger)
    )


def discard(connection: sa.Connection, versions: Iterable[str]) -> None:
    """Remove the files of those of these models that are not in use."""
    unused = set(versions).difference(connection.scalars(in_use()))
    connection.execute(model_files.delete().where(model_files.c.model.in_(unused)))


def _drop(connection: sa.Connection, rows: list[sa.Row]) -> None:
    connection.execute(deployments.delete().where(deployments.c.seq.in_([r.seq for r in rows])))
    discard(connection, (row.model for row in rows))


def _end_experiment(connection: sa.Connection, outcome: Callable[[sa.Row], str]) -> None:
    for row in connection.execute(RUNNING).all():
        ended = {"ended": to_milliseconds(None), "outcome": outcome(row)}
        connection.execute(experiments.update().filter_by(seq=row.seq).values(ended))
        discard(connection, [row.challenger])


def _expect(connection: sa.Connection, kind: str, version: str | None) -> None:
    if version and version != connection.execute(_stack(kind).limit(1)).one().model:
        raise InputError(f"Model {version} no longer serves, so nothing was changed.")


def push(database: Database, kind: str, version: str, replacing: str | None = None) -> None:
    """Deploy a model, which ends any experiment. With `replacing`, only if that one is serving."""
    with database.writing() as write:
        stack = list(write.connection.execute(_stack(kind)))
        write.connection.execute(rejected.delete().where(rejected.c.model == version))
        if not stack or stack[0].model != version:
            _expect(write.connection, kind, replacing)
            row = write.seq, kind, version, to_milliseconds(None)
            dialects.put(write.connection, deployments, [row])
            _drop(write.connection, stack[KEPT - 1 :])
        if kind == "rec":
            _end_experiment(
                write.connection,
                lambda row: "promoted" if row.challenger == version else "replaced",
            )


def challenge(database: Database, wanted: Experiment) -> Experiment:
    """Start an experiment, and return it with its number."""
    with database.writing() as write:
        _expect(write.connection, "rec", wanted.control)
        if write.connection.execute(RUNNING).first():
            raise InputError("An experiment is running. End it with --promote or --rollback.")
        dialects.put(write.connection, experiments, [started := wanted._replace(seq=write.seq)])
    return started


def end_experiment(database: Database) -> None:
    with database.writing() as write:
        _end_experiment(write.connection, lambda row: "rolled back")


def pop(database: Database, kind: str, expected: str) -> None:
    """Go back to the `expected` model."""
    with database.writing() as write:
        stack = list(write.connection.execute(_stack(kind)))
        if [row.model for row in stack[1:2]] != [expected]:
            raise InputError("Another deployment happened meanwhile, so nothing was rolled back.")
        dialects.put(write.connection, rejected, [(stack[0].model,)])
        _drop(write.connection, stack[:1])


def is_rejected(database: Database, version: str) -> bool:
    return bool(database.rows(rejected.select().where(rejected.c.model == version)))


def configure(database: Database, kind: str, folder: Folder) -> None:
    """Deploy the model that a server starts with, unless it started with the same one last time.

    A restart must undo neither later deployments nor a rollback.
    """
    version = folder.manifest["version"]
    is_same = database.rows(sa.select(configured).filter_by(kind=kind, model=version))
    if not (is_same or is_rejected(database, version)):
        upload(database, folder)
        push(database, kind, version)
        with database.transaction() as connection:
            dialects.put(connection, configured, [(kind, version)])
