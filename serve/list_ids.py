"""The id of a served list. It holds all that is needed to credit an event, so no list is stored."""

import base64
import re
import secrets
from functools import lru_cache
from typing import NamedTuple

PREFIX = "nd."
PLACEMENT_BYTES = 100
"""With a longer placement, the id would not fit into an event's 200 characters."""
TRENDING = "trending"
"""It stands for the model of a list that no model ranks."""
AFTER_THE_LOT = re.compile(r"\.(\w{1,20})\.((?:[\w-]{4})*(?:[\w-]{2,3})?)\.(\d{0,15})", re.ASCII)


class Origin(NamedTuple):
    model: str | None = None
    """The version that made the list."""
    placement: str | None = None
    trial: int | None = None
    """In an experiment: twice its number, plus 1 for the challenger."""


NO_LIST = Origin()


def new_list_id(origin: Origin) -> str:
    box = base64.urlsafe_b64encode((origin.placement or "").encode()).decode().rstrip("=")
    return f"{PREFIX}{secrets.token_urlsafe(9)}.{origin.model}.{box}.{origin.trial or ''}"


@lru_cache(maxsize=4096)
def _parsed(rest: str) -> Origin:
    if not (found := AFTER_THE_LOT.fullmatch(rest)):
        return NO_LIST
    placement = base64.urlsafe_b64decode(found[2] + "==").decode(errors="replace")
    return Origin(found[1], placement.replace("\0", "") or None, int(found[3] or 0) or None)


def origin_of(event_id: str) -> Origin:
    """Return what an event's id says about its list, which is nothing unless it is a list's."""
    return _parsed(event_id[len(PREFIX) + 12 :]) if event_id.startswith(PREFIX) else NO_LIST
