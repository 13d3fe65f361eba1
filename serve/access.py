"""The three keys, the sites that may call from a browser, and the tokens of readers."""

import hmac
import os
import re
import secrets
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum
from functools import lru_cache
from urllib.parse import urlsplit

import jwt

from newsbase.errors import InputError
from serve import local_token
from serve.settings import API_KEY, is_loopback
from serve.store.database import Database
from serve.store.secrets import secret

SERVER_KEY, SITE_KEY = "NEWSDESK_SERVER_KEY", "NEWSDESK_SITE_KEY"
SIGNING_KEY, SITES = "NEWSDESK_SIGNING_KEY", "NEWSDESK_SITES"
SHORTEST_SIGNING_KEY = 32
"""Anyone who holds a token can try to guess its key offline."""
READER_ID = re.compile(r"[^\s\x00-\x1f\ud800-\udfff]{1,200}")


class Role(IntEnum):
    """Each may do all that the lower ones may."""

    SITE = 1
    SERVER = 2
    ADMIN = 3


class Forbidden(Exception):
    """The caller's key does not allow this."""


def origin_of(site: str) -> str:
    """Return a site's origin as a browser sends it."""
    with suppress(ValueError):
        url = urlsplit(site.strip())
        if url.scheme in ("http", "https") and url.hostname and "*" not in url.hostname:
            host = (
                f"[{url.hostname}]" if ":" in url.hostname else url.hostname.encode("idna").decode()
            )
            is_usual = url.port in (None, 443 if url.scheme == "https" else 80)
            return f"{url.scheme}://{host}" + ("" if is_usual else f":{url.port}")
    raise InputError(f"--site takes one origin, such as https://example.org, not '{site}'.")


def is_public(sites: Iterable[str]) -> bool:
    return not all(is_loopback(urlsplit(origin_of(site)).hostname) for site in sites)


@lru_cache(maxsize=2**14)
def _claims(token: str, key: str) -> dict[str, object] | None:
    """Return what a token says, if the key signed it. The caller checks the time."""
    with suppress(jwt.InvalidTokenError):
        unchecked = "verify_exp", "verify_iat", "verify_sub"
        return jwt.decode(token, key, ["HS256"], dict.fromkeys(unchecked, False))  # type: ignore[arg-type]
    return None


@dataclass(frozen=True, repr=False)
class Access:
    admin_key: str | None = None
    """Without one, only local callers are answered, and they need no key."""
    server_key: str | None = None
    site_key: str | None = None
    sites: frozenset[str] = field(default_factory=frozenset)
    """The origins whose pages may use the site key."""
    signing_key: str | None = None
    """With it, the publisher's backend signs its own readers' ids."""
    issuing_key: str = ""
    """With it, the server signs the random ids that it issues."""

    @staticmethod
    def of(database: Database, sites: Sequence[str] = ()) -> "Access":
        """Read the keys from the environment. Those that are needed and not given are made.

        A public site means a proxy, and a proxy passes for a local caller. So with such a site,
        or with a server key, there is always an admin key: by default the local token.
        """
        given = {n: os.environ.get(n) or None for n in (API_KEY, SERVER_KEY, SITE_KEY, SIGNING_KEY)}
        if len(keys := list(filter(None, given.values()))) > len(set(keys)):
            raise InputError(f"Two of {', '.join(given)} are the same. Each needs its own value.")
        if 0 < len(given[SIGNING_KEY] or "") < SHORTEST_SIGNING_KEY:
            raise InputError(f"{SIGNING_KEY} needs at least {SHORTEST_SIGNING_KEY} characters.")
        named = [*sites, *os.environ.get(SITES, "").replace(",", " ").split()]
        origins = frozenset(map(origin_of, named))
        if not given[API_KEY] and (is_public(origins) or given[SERVER_KEY]):
            given[API_KEY] = local_token.token_file().read_text()
        if not origins:
            return Access(given[API_KEY], given[SERVER_KEY], signing_key=given[SIGNING_KEY])
        site_key = given[SITE_KEY] or f"site-{secret(database, 'site key', 12)}"
        issuing_key = secret(database, "issuing key")
        return Access(
            given[API_KEY], given[SERVER_KEY], site_key, origins, given[SIGNING_KEY], issuing_key
        )

    def role_of(self, given: bytes) -> Role | None:
        keys = {Role.ADMIN: self.admin_key, Role.SERVER: self.server_key, Role.SITE: self.site_key}
        found = (
            role for role, key in keys.items() if key and hmac.compare_digest(given, key.encode())
        )
        return next(found, None)

    def new_reader(self) -> tuple[str, str]:
        """Return a random id, and the token that proves it."""
        if not self.issuing_key:
            raise InputError("This server has no site, so it issues no ids. Start it with --site.")
        user = f"web-{secrets.token_urlsafe(16)}"
        return user, jwt.encode({"sub": user}, self.issuing_key, "HS256")

    def reader(self, user: str | None, token: str | None, role: Role) -> str | None:
        """Return the reader whom a request names. The site key can name one only by a token."""
        if token is None:
            if user is not None and role == Role.SITE:
                raise Forbidden("With the site key, name the reader by a token, not by user.")
            return user
        if self.issuing_key and (claims := _claims(token, self.issuing_key)):
            return str(claims["sub"])
        if not (self.signing_key and (claims := _claims(token, self.signing_key))):
            raise Forbidden("The token is signed neither by this server nor with its signing key.")
        reader, end = claims.get("sub"), claims.get("exp")
        if not (isinstance(reader, str | int) and READER_ID.fullmatch(str(reader))):
            raise Forbidden("The token's 'sub' must be a reader's id.")
        if not (isinstance(end, int | float) and end > time.time()):
            raise Forbidden("The token has expired, or has no 'exp'.")
        return str(reader)
