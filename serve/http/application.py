"""A FastAPI application behind the guard, with a shorter way to its busiest routes."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar, get_type_hints

from fastapi import FastAPI, Request, Response
from pydantic import BaseModel, ValidationError
from starlette.types import Message, Receive, Scope, Send

from serve.http.answers import EXPECTED, refusal
from serve.http.guard import Guard, route_of

Endpoint = TypeVar("Endpoint", bound=Callable[[Any], Awaitable[Response]])


async def _refuse(request: Request, error: Exception) -> Response:
    return refusal(error)


class Api(FastAPI):
    def __init__(self, api_key: str | None, **options: Any) -> None:
        super().__init__(redoc_url=None, redirect_slashes=False, **options)
        self._guard = Guard(api_key)
        self._busy: dict[str, tuple[type[BaseModel], Callable[[Any], Awaitable[Response]]]] = {}
        for kind in EXPECTED:
            self.add_exception_handler(kind, _refuse)

    def busy_post(self, path: str, answer: type[BaseModel]) -> Callable[[Endpoint], Endpoint]:
        """Add a route whose only argument is its JSON `request`, and call it directly.

        FastAPI's way to a route takes about as long as scoring does. It still documents the route,
        and explains what is wrong with a bad request.
        """

        def add(endpoint: Endpoint) -> Endpoint:
            self._busy[path] = get_type_hints(endpoint)["request"], endpoint
            return self.post(path, response_model=answer)(endpoint)

        return add

    async def _directly(self, route: str, body: bytes) -> Response | None:
        model, endpoint = self._busy[route]
        try:
            request = model.model_validate_json(body)
        except ValidationError:
            return None
        try:
            return await endpoint(request)
        except EXPECTED as error:
            return refusal(error)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await super().__call__(scope, receive, send)
        route, headers = route_of(scope), dict(scope["headers"])
        body = self._guard.refusal(scope["method"], route, headers) or await self._guard.body(
            receive
        )
        if isinstance(body, Response):
            return await body(scope, receive, send)
        is_json = headers.get(b"content-type", b"").partition(b";")[0] == b"application/json"
        is_busy = is_json and scope["method"] == "POST" and route in self._busy
        if is_busy and (response := await self._directly(route, body)):
            return await response(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await super().__call__(scope, replay, send)
