"""What the two APIs share: errors, health and deployment."""

import uuid
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any, TypeVar

import msgspec
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError

from newsbase.errors import InputError
from serve.http.batcher import Batcher
from serve.http.guard import Guard
from serve.http.messages import DeployRequest, Health, Versioned
from serve.slot import Slot
from serve.store import models
from serve.store.database import UNAVAILABLE

E = TypeVar("E")
Q = TypeVar("Q")
A = TypeVar("A")


def answer(content: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """Return JSON directly, which skips FastAPI's second validation of what we built ourselves."""
    return Response(msgspec.json.encode(content), status, headers, "application/json")


def per_engine(method: Callable[[E, list[Q]], Sequence[A]]) -> Batcher[tuple[E, Q], A]:
    """Batch calls of an engine's method. Across a swap, each request keeps its own engine."""

    def run(requests: list[tuple[E, Q]]) -> list[A]:
        groups = groupby(requests, key=lambda request: request[0])
        return [a for engine, group in groups for a in method(engine, [q for _, q in group])]

    return Batcher(run)


def _problems(problems: Sequence[Any]) -> Response:
    """Return a 422 answer. It leaves out the input, which can be huge or not encodable."""

    def safe(value: object) -> object:
        return value.encode(errors="replace").decode()[:500] if isinstance(value, str) else value

    listed = [
        {"loc": list(map(safe, p["loc"])), "msg": safe(p["msg"]), "type": p["type"]}
        for p in problems[:10]
    ]
    return answer({"detail": listed}, 422)


def new_api(title: str, slot: Slot[Any], api_key: str | None) -> FastAPI:
    app = FastAPI(title=title, redoc_url=None, redirect_slashes=False)
    app.add_middleware(Guard, api_key=api_key)
    replica = uuid.uuid4().hex[:8]

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        return _problems(error.errors())

    @app.exception_handler(InputError)
    async def mistaken(request: Request, error: InputError) -> Response:
        return _problems([{"loc": ["body"], "msg": str(error), "type": "value_error"}])

    async def unavailable(request: Request, error: Exception) -> Response:
        return answer({"detail": "The store cannot be reached."}, 503, {"Retry-After": "1"})

    for kind in UNAVAILABLE:
        app.add_exception_handler(kind, unavailable)

    @app.get("/health", response_model_exclude_none=True)
    async def health() -> Health:
        """200 when ready, with the model's version."""
        engine = slot.engine
        about = {"model": engine.version, "name": engine.name, "store": slot.store_is_up}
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
    def rollback() -> Versioned:
        """Go back to the model before."""
        return Versioned(model=slot.roll_back())

    return app
