"""A FastAPI application behind the guard, with a shorter way to its busiest routes."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any, TypeVar, get_type_hints

from fastapi import Depends, FastAPI, Request, Response
from pydantic import BaseModel, ValidationError
from starlette.types import Message, Receive, Scope, Send

from serve.access import Access, Role
from serve.http.answers import EXPECTED, refusal
from serve.http.guard import Guard, Headers, route_of
from serve.http.limiter import Limiter

Busy = Callable[[Any, Role], Awaitable[Response]]
Endpoint = TypeVar("Endpoint", bound=Busy)
JSON = b"content-type", b"application/json"


async def _role(request: Request) -> Role:
    return request.scope["role"]


Caller = Annotated[Role, Depends(_role)]
"""A route's argument of this type gets the role of the caller."""


async def _refuse(request: Request, error: Exception) -> Response:
    return refusal(error)


def _with_headers(send: Send, more: list[tuple[bytes, bytes]]) -> Send:
    async def amended(message: Message) -> None:
        if message["type"] == "http.response.start":
            message = {**message, "headers": [*message.get("headers", ()), *more]}
        await send(message)

    return amended if more else send


class Api(FastAPI):
    def __init__(
        self,
        access: Access,
        limiter: Limiter | None = None,
        for_anyone: tuple[str, ...] = (),
        **options: Any,
    ) -> None:
        super().__init__(openapi_url=None, redirect_slashes=False, **options)
        self.access, self._guard = access, Guard(access, limiter, for_anyone)
        self._busy: dict[str, tuple[type[BaseModel], Busy]] = {}
        for kind in EXPECTED:
            self.add_exception_handler(kind, _refuse)

    def busy_post(self, path: str, answer: type[BaseModel]) -> Callable[[Endpoint], Endpoint]:
        """Add a route whose arguments are its JSON `request` and the caller, and call it directly.

        FastAPI's way to a route takes about as long as scoring does. It still documents the route,
        and explains what is wrong with a bad request.
        """

        def add(endpoint: Endpoint) -> Endpoint:
            self._busy[path] = get_type_hints(endpoint)["request"], endpoint
            return self.post(path, response_model=answer)(endpoint)

        return add

    async def _directly(self, route: str, body: bytes, role: Role) -> Response | None:
        model, endpoint = self._busy[route]
        try:
            request = model.model_validate_json(body)
        except ValidationError:
            return None
        try:
            return await endpoint(request, role)
        except EXPECTED as error:
            return refusal(error)

    async def _admitted(
        self, scope: Scope, receive: Receive, route: str, headers: Headers
    ) -> Response | bytes:
        """Return a refusal or a busy route's answer, or else the body for FastAPI."""
        if isinstance(role := self._guard.admit(scope, route, headers), Response):
            return role
        if isinstance(body := await self._guard.body(receive, headers, role), Response):
            return body
        scope["role"] = role
        is_json = headers.get(JSON[0], b"").partition(b";")[0] == JSON[1]
        if role == Role.SITE and not is_json:  # a page sends plain text, which needs no preflight
            scope["headers"], is_json = list((headers | dict([JSON])).items()), True
        is_busy = is_json and scope["method"] == "POST" and route in self._busy
        return (is_busy and await self._directly(route, body, role)) or body

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await super().__call__(scope, receive, send)
        route, headers = route_of(scope), dict(scope["headers"])
        send = _with_headers(send, self._guard.cors(route, headers))
        if isinstance(outcome := await self._admitted(scope, receive, route, headers), Response):
            return await outcome(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": outcome}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await super().__call__(scope, replay, send)
