"""Fetching a URL, within a limit of size and of time."""

import asyncio
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple
from urllib.parse import urlsplit

from newsbase.errors import InputError

SECONDS = 20
"""The limit for a whole download, however slowly its bytes trickle in."""
CONDITIONS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}


class Download(NamedTuple):
    body: bytes
    url: str = ""
    """Where it came from, after any redirects."""
    content_type: str = ""
    conditions: Mapping[str, str] = {}
    """The headers with which to ask whether it has changed."""


def is_url(value: object) -> bool:
    return isinstance(value, str) and value.lower().startswith(("http://", "https://"))


def without_secrets(url: str) -> str:
    """Return a URL for messages, without its password and query."""
    return url.partition("?")[0].replace(f"{urlsplit(url).netloc.rpartition('@')[0]}@", "", 1)


async def _get(url: str, most_bytes: int, conditions: Mapping[str, str]) -> Download | None:
    import aiohttp  # unlike requests, it can limit the time of a whole download

    name, headers = without_secrets(url), {"User-Agent": "Newsdesk", **conditions}
    try:
        async with (
            asyncio.timeout(SECONDS),
            aiohttp.ClientSession(trust_env=True) as session,
            session.get(url, headers=headers) as response,
        ):
            if response.status == 304 and conditions:
                return None
            if response.status != 200:
                raise InputError(f"{name} answered {response.status}.")
            body = bytearray()
            async for part in response.content.iter_any():
                body += part
                if len(body) > most_bytes:
                    raise InputError(f"{name} is larger than the limit of {most_bytes >> 20} MB.")
    except TimeoutError:
        raise InputError(f"{name} did not arrive within {SECONDS} s.") from None
    except aiohttp.ClientError as error:
        cause = getattr(error, "strerror", None) or type(error).__name__  # others show the URL
        raise InputError(f"Cannot fetch {name}: {cause}.") from None
    given = response.headers
    asking = {ours: given[theirs] for theirs, ours in CONDITIONS.items() if theirs in given}
    return Download(bytes(body), str(response.url), given.get("Content-Type", ""), asking)


def download(url: str, most_bytes: int, conditions: Mapping[str, str]) -> Download | None:
    """Return what is at a URL, or None if the conditions show that it has not changed."""
    with ThreadPoolExecutor(1) as thread:  # this thread may have an event loop, as a notebook does
        return thread.submit(asyncio.run, _get(url, most_bytes, conditions)).result()
