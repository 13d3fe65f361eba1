"""The engine that a replica serves with, kept in step with the store."""

import logging
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

from newsbase.errors import InputError
from newsbase.io.folder import Folder
from newsbase.io.location import Place
from serve.engines import Engine
from serve.settings import ServeSettings
from serve.store import models
from serve.store.database import UNAVAILABLE, Database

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
        self.store_is_up = True
        self._changing, self._closed = threading.Lock(), threading.Event()
        if (version := models.current(database, kind.kind)) is None:
            raise InputError(f"The store has no {kind.kind} model.")
        self._swap(self._from_store(version))
        # Two threads, so that articles keep arriving while a new model loads.
        for step in (self._follow_data, self._follow_deployments):
            threading.Thread(target=self._repeat, args=[step], daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _repeat(self, step: Callable[[], None]) -> None:
        while not self._closed.wait(POLL_SECONDS):
            try:
                step()
                self.store_is_up = True
            except UNAVAILABLE:
                self.store_is_up = False
            except Exception:
                logger.exception(
                    "Could not follow the store; still serving %s", self.engine.version
                )
                self._closed.wait(RETRY_SECONDS)

    def _follow_data(self) -> None:
        self.engine.follow()

    def _follow_deployments(self) -> None:
        with self._changing:
            version = models.current(self.database, self.kind.kind)
            if version and version != self.engine.version:
                self._swap(self._from_store(version))

    def _from_store(self, version: str) -> E:
        with models.downloaded(self.database, version) as folder:
            return self._build(folder)

    def _build(self, model: Place) -> E:
        try:
            engine = self.kind(model, self.database, self.settings)
        except (InputError, *UNAVAILABLE):
            raise
        except Exception as error:  # whatever is wrong with it, the old model must go on
            raise InputError(f"{model} cannot serve: {type(error).__name__}: {error}") from error
        engine.follow()
        return engine

    def _swap(self, engine: E) -> None:
        self.engine = engine
        self._on_swap(engine.version)

    def deploy(self, model: Place) -> str:
        """Serve the model here, and then tell the other replicas, who find its vectors cached."""
        with self._changing:
            engine, folder = self._build(model), Folder(model, self.kind.form)
            if folder.manifest["version"] != engine.version:
                raise InputError(f"{model} changed while it was being deployed.")
            models.upload(self.database, folder)
            models.push(self.database, self.kind.kind, engine.version)
            engine.follow()
            self._swap(engine)
            return engine.version

    def roll_back(self) -> str:
        with self._changing:
            engine = self._from_store(models.previous(self.database, self.kind.kind))
            models.pop(self.database, self.kind.kind, engine.version)
            self._swap(engine)
            return engine.version
