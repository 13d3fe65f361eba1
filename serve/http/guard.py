"""What every request must pass before it reaches a route."""

import hmac
import ipaddress
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from serve.http.messages import MAX_BODY

PUBLIC = ("/", "/health", "/docs", "/openapi.json")
"""The paths that need no key. They hold no data, and browsers and load balancers send none."""
TOO_LARGE = 413, f"The body is larger than the limit of {MAX_BODY >> 20} MB."


def is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    return False


class Guard:
    def __init__(self, app: ASGIApp, api_key: str | None) -> None:
        self.app, self.api_key = app, api_key

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", ""), headers.get("origin")
        if self.api_key:
            path = scope["path"].removeprefix(scope.get("root_path", "")) or "/"
            bearer = headers.get("authorization", "").partition(" ")[2]
            given = headers.get("x-api-key", bearer).encode("latin-1")
            if path not in PUBLIC and not hmac.compare_digest(given, self.api_key.encode()):
                return 401, "Send the API key as 'Authorization: Bearer KEY'."
        else:
            # Any page can point its own name at 127.0.0.1, and is then of the same origin.
            try:
                local = is_loopback(urlsplit(f"//{host}").hostname)
            except ValueError:
                local = False
            if not local:
                return 403, "Without an API key, this server answers only to localhost."
            if origin is not None and origin.partition("://")[2] != host:
                return 403, "Pages of other origins may not call this server."
        length = headers.get("content-length", "")
        return TOO_LARGE if length.isdecimal() and int(length) > MAX_BODY else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        refusal, parts, size, more = self._refusal(scope), [], 0, True
        while more and not refusal:  # a chunked body states no length
            message = await receive()
            if message["type"] == "http.disconnect":
                return None
            parts.append(message.get("body", b""))
            size, more = size + len(parts[-1]), message.get("more_body", False)
            refusal = TOO_LARGE if size > MAX_BODY else None
        if refusal:
            status, detail = refusal
            challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else None
            return await JSONResponse({"detail": detail}, status, challenge)(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": b"".join(parts)}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self.app(scope, replay, send)
