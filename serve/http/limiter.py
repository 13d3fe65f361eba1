"""Limiting how often each address may use the site key."""

import time
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address

from starlette.types import Scope

BURST_SECONDS = 5
"""An address may send this many seconds' worth of requests at once."""
MOST_ADDRESSES = 100_000


@lru_cache(maxsize=2**14)
def _public_network(hop: str) -> bytes | None:
    """Return a public IPv4 address, or the /64 of an IPv6 one, which one machine has all of."""
    host = hop[1:].partition("]")[0] if hop[:1] == "[" else hop  # some proxies add the port
    try:
        address: IPv4Address | IPv6Address = ip_address(
            host.partition(":")[0] if host.count(":") == 1 else host
        )
    except ValueError:
        return None
    address = getattr(address, "ipv4_mapped", None) or address
    return address.packed[:8] if address.is_global else None


class Limiter:
    def __init__(self, rate: float, public_proxies: int) -> None:
        self._interval, self._public_proxies = 1 / rate, public_proxies
        self._paid_until: dict[bytes | str, float] = {}
        """For each address, the time at which its requests so far would be within the rate."""

    def client_of(self, scope: Scope) -> bytes | str:
        """Return the last public address in X-Forwarded-For that is not a proxy's.

        Each proxy appends its caller, so what a client writes there itself comes earlier.
        """
        forwarded = b",".join(v for name, v in scope["headers"] if name == b"x-forwarded-for")
        hops = forwarded.decode("latin-1").replace(",", " ").split()[-8:]
        hops = [hop[:60] for hop in hops] + [(scope.get("client") or [""])[0]]
        public = list(filter(None, map(_public_network, hops)))
        return public[max(len(public) - 1 - self._public_proxies, 0)] if public else hops[0]

    def allows(self, scope: Scope) -> bool:
        client, now = self.client_of(scope), time.monotonic()
        paid_until = max(self._paid_until.get(client, now), now)
        if paid_until - now >= BURST_SECONDS:
            return False
        if len(self._paid_until) >= MOST_ADDRESSES:
            self._paid_until.clear()
        self._paid_until[client] = paid_until + self._interval
        return True
