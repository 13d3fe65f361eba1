"""The engine that a replica serves with, kept in step with the store."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from threading import Event, Lock, Thread
from typing import Generic, TypeVar

from newsbase.errors import InputError
from newsbase.io.folder import Folder
from newsbase.io.location import Place
from newsrec.data.records import to_milliseconds
from serve.engines.base import Engine
from serve.monitor import Monitor
from serve.settings import IN_STORE, ServeSettings
from serve.sources import opened
from serve.store import experiments, models
from serve.store.changes import Diverged
from serve.store.database import Database, Unavailable
from serve.store.experiments import Experiment
from serve.store.models import Lineup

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
        self.monitor = Monitor()
        if models.current(database, kind.kind) is None:
            raise InputError(f"The store has no {kind.kind} model.")
        self._swap(self._from_store(models.lineup(database, kind.kind)))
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
            self._catch_up()

    def _catch_up(self) -> None:
        lineup = models.lineup(self.database, self.kind.kind)
        if lineup != self.engine.lineup or self._stale is self.engine:
            self._swap(self._from_store(lineup))

    def _from_store(self, lineup: Lineup) -> E:
        versions = [lineup.version, *([lineup.experiment.challenger] if lineup.experiment else [])]
        with ExitStack() as stack:
            engine = self._build(
                *(stack.enter_context(models.downloaded(self.database, v)) for v in versions)
            )
        engine.lineup = lineup
        return engine

    def _build(self, model: Place, challenger: Place | None = None) -> E:
        try:
            return self.kind(model, self.database, self.settings, challenger)
        except Diverged:
            raise Unavailable("The store changed while the model was loading.") from None
        except InputError:
            raise
        except Exception as error:  # whatever is wrong with it, the old model must go on
            cause = f"{type(error).__name__}: {error}"
            raise InputError(f"{challenger or model} cannot serve: {cause}") from error

    def _swap(self, engine: E) -> None:
        self.engine, self._stale = engine, None
        self._on_swap(engine.version)

    def _deploy(self, model: Place, replacing: str | None) -> None:
        folder = Folder(model, self.kind.form)
        version = folder.manifest["version"]
        engine = self.engine if self.engine.lineup == Lineup(version) else self._build(model)
        if engine.version != version:
            raise InputError(f"{model} changed while it was being deployed.")
        models.upload(self.database, folder)
        models.push(self.database, self.kind.kind, version, replacing)
        self._swap(engine)

    def _challenge(self, model: Place, share: float, replacing: str | None) -> None:
        folder, (control, running) = Folder(model, self.kind.form), self.engine.lineup
        version = folder.manifest["version"]
        if running and (running.challenger, running.share) == (version, share):
            return
        if running:
            raise InputError("An experiment is running. End it with --promote or --rollback.")
        with models.downloaded(self.database, control) as serving:
            engine = self._build(serving, model)
        models.upload(self.database, folder)
        wanted = Experiment(0, replacing or control, version, share, to_milliseconds(None))
        engine.lineup = Lineup(control, models.challenge(self.database, wanted))
        self._swap(engine)

    def deploy(self, model: str, share: float | None, replacing: str | None) -> Lineup:
        """Serve a model here, and then tell the other replicas, who find its vectors cached.

        With a `share` it is a challenger. With `replacing`, that model must be the one that serves.
        """
        with self._changing, opened(self.database, model) as folder:
            self._catch_up()
            if share is None:
                self._deploy(folder, replacing)
            else:
                self._challenge(folder, share, replacing)
            return self.engine.lineup

    def promote(self) -> Lineup:
        """Let the challenger serve everyone. If it has just been promoted, nothing happens."""
        last = next(iter(experiments.latest(self.database, 1)), None)
        serving = models.current(self.database, self.kind.kind)
        if not last or (last.ended and (last.outcome, last.challenger) != ("promoted", serving)):
            raise InputError("No experiment is running.")
        return self.deploy(IN_STORE + last.challenger, None, last.control)

    def roll_back(self, undo: int | None) -> Lineup:
        """End the experiment, or else undo the last deployment.

        If `undo` names one that is undone already, nothing happens.
        """
        kind, database = self.kind.kind, self.database
        with self._changing:
            lineup = models.lineup(database, kind)
            if undo and models.last_change(database, kind) != undo:
                return lineup
            if lineup.experiment:
                engine = self._from_store(Lineup(lineup.version))
                models.end_experiment(database)
            else:
                engine = self._from_store(Lineup(models.previous(database, kind)))
                models.pop(database, kind, engine.version)
            self._swap(engine)
            return engine.lineup
