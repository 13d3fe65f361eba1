"""What every request must pass before it reaches a route."""

import asyncio
import hmac
from functools import lru_cache
from urllib.parse import parse_qs, quote, urlsplit

from fastapi import Response
from starlette.types import Receive, Scope

from serve import local_token
from serve.access import Access, Role
from serve.http.answers import RETRY, answer
from serve.http.docs import ASSETS
from serve.http.limiter import Limiter
from serve.http.messages import MAX_BODY, MAX_SITE_BODY
from serve.settings import is_loopback

PUBLIC = ("/", "/health", "/docs", "/openapi.json", *(f"/{name}" for name in ASSETS))
"""The paths that need no key. They hold no data, and browsers and load balancers send none."""
FOR_SITES = ("/recommend", "/similar", "/trending", "/events", "/readers")
"""The routes to which the site key may post."""
CHANGE_THE_MODEL = ("/deploy", "/promote", "/rollback")
BODY_SECONDS, CROWDED_SECONDS = 10, 2
MANY_UPLOADS = 256
PREFLIGHT = {
    "Access-Control-Allow-Methods": "POST",
    "Access-Control-Allow-Headers": "Authorization, Content-Type, X-API-Key",
    "Access-Control-Max-Age": "86400",
}
Headers = dict[bytes, bytes]


def route_of(scope: Scope) -> str:
    return scope["path"].removeprefix(scope.get("root_path", "")) or "/"


@lru_cache(maxsize=64)
def _is_localhost(host: bytes) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host.decode('latin-1')}").hostname)
    except ValueError:
        return False


def _refused(detail: str, status: int = 403, headers: dict[str, str] | None = None) -> Response:
    return answer({"detail": detail}, status, headers)


def _too_large(limit: int) -> Response:
    size = f"{limit >> 20} MB" if limit >> 20 else f"{limit >> 10} KB"
    return _refused(f"The body is larger than the limit of {size}.", 413)


class Guard:
    """Decides who a caller is and what they may do.

    Args:
        access: The keys and the sites.
        limiter: It limits the site key. Without one, the site key is refused.
        for_anyone: The starts of the paths that any page may load.
    """

    def __init__(
        self, access: Access, limiter: Limiter | None, for_anyone: tuple[str, ...]
    ) -> None:
        self._access, self._limiter, self._for_anyone = access, limiter, for_anyone
        self._sites = {origin.encode() for origin in access.sites} if limiter else set()
        self._uploads = 0

    def cors(self, route: str, headers: Headers) -> list[tuple[bytes, bytes]]:
        """Return the headers that let a site's page read the answer, even if it is a refusal."""
        if (origin := headers.get(b"origin")) not in self._sites or route not in FOR_SITES:
            return []
        exposed = b"access-control-expose-headers", b"Retry-After"
        return [(b"access-control-allow-origin", origin or b""), (b"vary", b"Origin"), exposed]

    def _local(self, method: str, route: str, headers: Headers) -> Role | Response:
        host, origin = headers.get(b"host", b""), headers.get(b"origin")
        # Any page can point its own name at 127.0.0.1, and is then of the same origin.
        if not _is_localhost(host):
            return _refused("Without an API key, this server answers only to localhost.")
        if origin is not None and origin.partition(b"://")[2] != host:
            return _refused("Pages of other origins may not call this server.")
        given = headers.get(local_token.HEADER.lower().encode())
        if given and hmac.compare_digest(given, local_token.token_file().read_bytes()):
            return Role.ADMIN
        if method == "POST" and route in CHANGE_THE_MODEL:
            where = {local_token.FILE_HEADER: quote(str(local_token.token_file()))}
            return _refused(
                "Without an API key, only the server's own account may deploy.", 403, where
            )
        return Role.SERVER

    def _site(self, scope: Scope, route: str, headers: Headers) -> Role | Response:
        if not self._limiter or scope["method"] != "POST" or route not in FOR_SITES:
            return _refused("The site key may only ask for lists and send events.")
        if headers.get(b"origin") not in self._sites:
            return _refused("The site key works only from the origins that --site names.")
        if not self._limiter.allows(scope):
            return _refused("This address has sent too many requests.", 429, RETRY)
        return Role.SITE

    def _role_of_key(self, scope: Scope, headers: Headers) -> Role | None:
        """Only the site key may be in the query, which proxies log."""
        if (
            given := headers.get(b"x-api-key")
            or headers.get(b"authorization", b"").partition(b" ")[2]
        ):
            return self._access.role_of(given)
        named = scope["query_string"] and parse_qs(scope["query_string"].decode("latin-1")).get(
            "key"
        )
        return Role.SITE if named and self._access.role_of(named[0].encode()) == Role.SITE else None

    def admit(self, scope: Scope, route: str, headers: Headers) -> Role | Response:
        """Return the caller's role, or else the answer that ends the request."""
        method, role = scope["method"], self._role_of_key(scope, headers)
        if method == "OPTIONS" and self.cors(route, headers):
            return Response(status_code=204, headers=PREFLIGHT)
        if route.startswith(self._for_anyone) or (route in PUBLIC and self._access.admin_key):
            return Role.SITE
        if role == Role.SITE and route not in PUBLIC:
            return self._site(scope, route, headers)
        if not self._access.admin_key:
            return self._local(method, route, headers)
        if role is None:
            detail = "Send the API key as 'Authorization: Bearer KEY'."
            return _refused(detail, 401, {"WWW-Authenticate": "Bearer"})
        if role < Role.ADMIN and route in CHANGE_THE_MODEL:
            return _refused("Only the admin key may deploy.")
        return role

    async def body(self, receive: Receive, headers: Headers, role: Role) -> bytes | Response:
        """Return the whole body, or else a refusal."""
        limit = MAX_SITE_BODY if role == Role.SITE else MAX_BODY
        if (length := headers.get(b"content-length", b"")).isdigit() and int(length) > limit:
            return _too_large(limit)
        parts, size, more = [], 0, True
        # Stalled uploads must not take all of a replica's places, so a crowd gets less time.
        seconds = BODY_SECONDS if self._uploads < MANY_UPLOADS else CROWDED_SECONDS
        self._uploads += 1
        try:
            async with asyncio.timeout(seconds):
                while more and size <= limit:  # a chunked body states no length
                    if (message := await receive())["type"] == "http.disconnect":
                        return Response(status_code=400)
                    parts.append(message.get("body", b""))
                    size, more = size + len(parts[-1]), message.get("more_body", False)
        except TimeoutError:
            return _refused(f"The body did not arrive within {seconds} s.", 408)
        finally:
            self._uploads -= 1
        return _too_large(limit) if size > limit else b"".join(parts)
