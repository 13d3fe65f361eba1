"""The engine that a replica serves with, kept in step with the store."""

import logging
from collections.abc import Callable
from threading import Event, Lock, Thread
from typing import Generic, TypeVar

from newsbase.errors import InputError
from newsbase.io.folder import Folder
from newsbase.io.location import Place
from serve.engines.base import Engine
from serve.settings import ServeSettings
from serve.store import models
from serve.store.changes import Diverged
from serve.store.database import Database, Unavailable

E = TypeVar("E", bound=Engine)
POLL_SECONDS = 0.25
RETRY_SECONDS = 10
logger = logging.getLogger("ray.serve")


class Slot(Generic[E]):
    """Holds the current engine. A request takes it once, so a swap fails none."""

    def __init__(
        self,
        kind: type[E],
        database: Database,
        settings: ServeSettings,
        on_swap: Callable[[str], None] = lambda version: None,
    ) -> None:
        self.kind, self.database, self.settings, self._on_swap = kind, database, settings, on_swap
        self._changing, self._closed = Lock(), Event()
        self._stale: E | None = None
        """An engine that can no longer follow the store, and must be built again."""
        if (version := models.current(database, kind.kind)) is None:
            raise InputError(f"The store has no {kind.kind} model.")
        self._swap(self._from_store(version))
        chores: dict[Callable[[E], None], float] = {
            lambda _: database.check(): POLL_SECONDS,
            self._follow_deployments: POLL_SECONDS,
            **kind.chores,
        }
        # Each has a thread, so that a slow one delays no other.
        self._threads = [Thread(target=self._repeat, args=c, daemon=True) for c in chores.items()]
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        self._closed.set()
        for thread in self._threads:
            thread.join()

    def _repeat(self, chore: Callable[[E], None], seconds: float) -> None:
        while not self._closed.wait(seconds):
            self._attempt(chore, self.engine)

    def _attempt(self, chore: Callable[[E], None], engine: E) -> None:
        try:
            chore(engine)
        except Unavailable:
            pass  # health reports it
        except Diverged:
            self._stale = engine if engine is self.engine else self._stale
        except Exception:
            logger.exception("Could not follow the store; still serving %s", engine.version)
            self._closed.wait(RETRY_SECONDS)

    def _follow_deployments(self, _: E) -> None:
        with self._changing:
            version = models.current(self.database, self.kind.kind)
            if version and (version != self.engine.version or self._stale is self.engine):
                self._swap(self._from_store(version))

    def _from_store(self, version: str) -> E:
        with models.downloaded(self.database, version) as folder:
            return self._build(folder)

    def _build(self, model: Place) -> E:
        try:
            return self.kind(model, self.database, self.settings)
        except Diverged:
            raise Unavailable("The store changed while the model was loading.") from None
        except InputError:
            raise
        except Exception as error:  # whatever is wrong with it, the old model must go on
            raise InputError(f"{model} cannot serve: {type(error).__name__}: {error}") from error

    def _swap(self, engine: E) -> None:
        self.engine, self._stale = engine, None
        self._on_swap(engine.version)

    def deploy(self, model: Place) -> str:
        """Serve the model here, and then tell the other replicas, who find its vectors cached."""
        with self._changing:
            folder = Folder(model, self.kind.form)
            version = folder.manifest["version"]
            engine = self.engine if self.engine.version == version else self._build(model)
            if engine.version != version:
                raise InputError(f"{model} changed while it was being deployed.")
            models.upload(self.database, folder)
            models.push(self.database, self.kind.kind, version)
            self._swap(engine)
            return version

    def roll_back(self, undo: int | None) -> str:
        """Undo the last deployment. If `undo` names one that is undone already, nothing happens."""
        kind = self.kind.kind
        with self._changing:
            if undo and models.last_change(self.database, kind) < undo:
                return str(models.current(self.database, kind))
            engine = self._from_store(models.previous(self.database, kind))
            models.pop(self.database, kind, engine.version)
            self._swap(engine)
            return engine.version
