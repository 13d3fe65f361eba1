"""Deployed models. The store keeps a copy of each, so that every machine can load it, and so that
training into the same folder again changes neither what is served nor what a rollback brings back.
"""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from newsbase.errors import InputError
from newsbase.io.folder import MANIFEST, Folder
from serve.store import dialects
from serve.store.database import Database
from serve.store.tables import configured, deployments, model_files, rejected

KEPT = 3
PART_BYTES = 4 << 20


def _stack(kind: str) -> sa.Select:
    return (
        sa.select(deployments).where(deployments.c.kind == kind).order_by(deployments.c.seq.desc())
    )


def current(database: Database, kind: str) -> str | None:
    rows = database.rows(_stack(kind).limit(1))
    return rows[0].model if rows else None


def last_change(database: Database, kind: str) -> int:
    """Return the sequence number of the deployment that a rollback would undo, or else 0."""
    rows = database.rows(_stack(kind))
    return rows[0].seq if len(rows) > 1 else 0


def previous(database: Database, kind: str) -> str:
    if len(rows := database.rows(_stack(kind))) < 2:
        raise InputError(f"There is no earlier {kind} model to roll back to.")
    return rows[1].model


def upload(database: Database, folder: Folder) -> None:
    """Copy a model into the store, in small transactions so that other writes need not wait."""
    manifest = folder.stored_manifest | {"subfolder": "files"}
    if database.rows(sa.select(deployments).where(deployments.c.model == manifest["version"])):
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
    query = sa.select(model_files).where(model_files.c.model == version)
    with tempfile.TemporaryDirectory(prefix="newsdesk-") as folder:
        for (part,) in database.paged(query, model_files.c.name, model_files.c.start, size=1):
            path = Path(folder, part.name)
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("ab") as file:
                file.write(part.data)
        yield Path(folder)


def _drop(connection: sa.Connection, rows: list[sa.Row]) -> None:
    """Remove deployments, and the files that no other needs."""
    connection.execute(deployments.delete().where(deployments.c.seq.in_([r.seq for r in rows])))
    unused = {row.model for row in rows} - set(connection.scalars(sa.select(deployments.c.model)))
    connection.execute(model_files.delete().where(model_files.c.model.in_(unused)))


def push(database: Database, kind: str, version: str) -> None:
    with database.writing() as write:
        stack = list(write.connection.execute(_stack(kind)))
        write.connection.execute(rejected.delete().where(rejected.c.model == version))
        if not stack or stack[0].model != version:
            dialects.put(write.connection, deployments, [(write.seq, kind, version)])
            _drop(write.connection, stack[KEPT - 1 :])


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
