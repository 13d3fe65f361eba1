"""What the two APIs share: batching, health and deployment."""

import uuid
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any, TypeVar

from fastapi import FastAPI

from serve.http.batcher import Batcher
from serve.http.messages import DeployRequest, RollbackRequest
from serve.http.results import Health, Serving
from serve.settings import ServeSettings
from serve.slot import Slot
from serve.store import models
from serve.store.models import Lineup

E = TypeVar("E")
Q = TypeVar("Q")
A = TypeVar("A")


def per_engine(
    method: Callable[[E, list[Q]], Sequence[A]], settings: ServeSettings, **options: Any
) -> Batcher[tuple[E, Q], A]:
    """Batch calls of an engine's method. Across a swap, each request keeps its own engine."""

    def run(requests: list[tuple[E, Q]]) -> list[A]:
        groups = groupby(requests, key=lambda request: request[0])
        return [a for engine, group in groups for a in method(engine, [q for _, q in group])]

    return Batcher(run, settings.max_requests, settings.most_waiting, **options)


def _serving(lineup: Lineup) -> Serving:
    return Serving(
        model=lineup.version, challenger=lineup.experiment.challenger if lineup.experiment else None
    )


def add_model_routes(app: FastAPI, slot: Slot[Any]) -> None:
    replica = uuid.uuid4().hex[:8]

    @app.get("/health", response_model_exclude_none=True)
    async def health() -> Health:
        """200 when ready, with the model's version."""
        engine = slot.engine
        about = {"model": engine.version, "name": engine.name, "store": not slot.database.failure}
        return Health(**about, replica=replica, **engine.health())

    @app.post("/deploy")
    def deploy(request: DeployRequest) -> Serving:
        """Replace the model on every replica, or with `share` test it. A broken one is refused."""
        return _serving(slot.deploy(request.model, request.share, request.replacing))

    if slot.kind.kind == "rec":

        @app.post("/promote")
        def promote() -> Serving:
            """End the experiment, and let the challenger serve everyone."""
            return _serving(slot.promote())

    @app.get("/rollback")
    def last_change() -> int:
        """The number of the change that a rollback would undo; 0 if there is none."""
        return models.last_change(slot.database, slot.kind.kind)

    @app.post("/rollback")
    def rollback(request: RollbackRequest | None = None) -> Serving:
        """End the experiment, or else go back to the model before."""
        return _serving(slot.roll_back(request.undo if request else None))
