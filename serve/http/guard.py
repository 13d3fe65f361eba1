"""What every request must pass before it reaches a route."""

import asyncio
import hmac
from functools import lru_cache
from urllib.parse import quote, urlsplit

from fastapi import Response
from starlette.types import Receive, Scope

from serve import local_token
from serve.http.answers import answer
from serve.http.messages import MAX_BODY
from serve.settings import is_loopback

PUBLIC = ("/", "/health", "/docs", "/openapi.json")
"""The paths that need no key. They hold no data, and browsers and load balancers send none."""
CHANGE_THE_MODEL = ("/deploy", "/rollback")
BODY_SECONDS, CROWDED_SECONDS = 10, 2
MANY_UPLOADS = 256
TOO_LARGE = {"detail": f"The body is larger than the limit of {MAX_BODY >> 20} MB."}


def route_of(scope: Scope) -> str:
    return scope["path"].removeprefix(scope.get("root_path", "")) or "/"


@lru_cache(maxsize=64)
def _is_localhost(host: bytes) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host.decode('latin-1')}").hostname)
    except ValueError:
        return False


class Guard:
    def __init__(self, api_key: str | None) -> None:
        self.api_key = api_key
        self._uploads = 0

    def _without_key(self, method: str, route: str, headers: dict[bytes, bytes]) -> Response | None:
        host, origin = headers.get(b"host", b""), headers.get(b"origin")
        # Any page can point its own name at 127.0.0.1, and is then of the same origin.
        if not _is_localhost(host):
            return answer(
                {"detail": "Without an API key, this server answers only to localhost."}, 403
            )
        if origin is not None and origin.partition(b"://")[2] != host:
            return answer({"detail": "Pages of other origins may not call this server."}, 403)
        if method == "POST" and route in CHANGE_THE_MODEL:
            file, given = local_token.token_file(), headers.get(local_token.HEADER.lower().encode())
            if not hmac.compare_digest(given or b"", file.read_bytes()):
                detail = "Without an API key, only the server's own account may deploy."
                return answer({"detail": detail}, 403, {local_token.FILE_HEADER: quote(str(file))})
        return None

    def refusal(self, method: str, route: str, headers: dict[bytes, bytes]) -> Response | None:
        if self.api_key:
            given = headers.get(b"x-api-key", headers.get(b"authorization", b"").partition(b" ")[2])
            if route not in PUBLIC and not hmac.compare_digest(given, self.api_key.encode()):
                detail = "Send the API key as 'Authorization: Bearer KEY'."
                return answer({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        elif refused := self._without_key(method, route, headers):
            return refused
        length = headers.get(b"content-length", b"")
        return answer(TOO_LARGE, 413) if length.isdigit() and int(length) > MAX_BODY else None

    async def body(self, receive: Receive) -> bytes | Response:
        """Return the whole body, or else a refusal."""
        parts, size, more = [], 0, True
        # Stalled uploads must not take all of a replica's places, so a crowd gets less time.
        seconds = BODY_SECONDS if self._uploads < MANY_UPLOADS else CROWDED_SECONDS
        self._uploads += 1
        try:
            async with asyncio.timeout(seconds):
                while more and size <= MAX_BODY:  # a chunked body states no length
                    if (message := await receive())["type"] == "http.disconnect":
                        return Response(status_code=400)
                    parts.append(message.get("body", b""))
                    size, more = size + len(parts[-1]), message.get("more_body", False)
        except TimeoutError:
            return answer({"detail": f"The body did not arrive within {seconds} s."}, 408)
        finally:
            self._uploads -= 1
        return answer(TOO_LARGE, 413) if size > MAX_BODY else b"".join(parts)
