"""The id of a served list. It holds all that is needed to credit an event, so no list is stored."""

import base64
import re
import secrets
from typing import NamedTuple

PLACEMENT_BYTES = 120
"""With a longer placement, the id would not fit into an event's 200 characters."""
LIST_ID = re.compile(r"nd\.[\w-]{12}\.(\w{1,20})\.((?:[\w-]{4})*(?:[\w-]{2,3})?)", re.ASCII)


class Origin(NamedTuple):
    model: str | None
    """The version that made the list."""
    placement: str | None


def new_list_id(model: str, placement: str | None) -> str:
    box = base64.urlsafe_b64encode((placement or "").encode()).decode().rstrip("=")
    return f"nd.{secrets.token_urlsafe(9)}.{model}.{box}"


def origin_of(event_id: str) -> Origin:
    """Return what an event's id says about its list, which is nothing unless it is a list's."""
    if not (found := LIST_ID.fullmatch(event_id)):
        return Origin(None, None)
    placement = base64.urlsafe_b64decode(found[2] + "==").decode(errors="replace")
    return Origin(found[1], placement.replace("\0", "") or None)
