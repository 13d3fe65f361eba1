"""What the two APIs share: batching, health and deployment."""

import uuid
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any, TypeVar

from fastapi import FastAPI

from serve.http.batcher import Batcher
from serve.http.messages import DeployRequest, RollbackRequest
from serve.http.results import Health, Versioned
from serve.settings import ServeSettings
from serve.slot import Slot
from serve.store import models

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


def add_model_routes(app: FastAPI, slot: Slot[Any]) -> None:
    replica = uuid.uuid4().hex[:8]

    @app.get("/health", response_model_exclude_none=True)
    async def health() -> Health:
        """200 when ready, with the model's version."""
        engine = slot.engine
        about = {"model": engine.version, "name": engine.name, "store": not slot.database.failure}
        return Health(**about, replica=replica, **engine.health())

    @app.post("/deploy")
    def deploy(request: DeployRequest) -> Versioned:
        """Replace the model on every replica. A broken one is refused."""
        return Versioned(model=slot.deploy(request.model))

    @app.get("/rollback")
    def last_change() -> int:
        """When the last deployment happened, by the store's clock; 0 if none can be undone."""
        return models.last_change(slot.database, slot.kind.kind)

    @app.post("/rollback")
    def rollback(request: RollbackRequest | None = None) -> Versioned:
        """Go back to the model before."""
        return Versioned(model=slot.roll_back(request.undo if request else None))
