"""An article's free attributes: flat values by name, such as `{"paywall": true}`."""

import re
from typing import Any

from newsbase.errors import InputError

Value = bool | int | float | str | list[str]
FIELDS = ("id", "topic", "subtopic", "tags", "url", "image", "abstract", "published", "expires")
"""What a filter can name besides attributes."""
NUMBER = re.compile(
    r"-?(0|[1-9][0-9]{0,14})(\.[0-9]{1,17})?|-?[0-9]\.[0-9]+[Ee](-[0-9]{1,2}|\+0?[0-9])"
)
"""It leaves out what would lose digits as a number: a leading zero, or a very long id."""
BOOLEANS = {"true": True, "false": False}


def typed(text: str) -> bool | int | float | str:
    """Return the boolean or number that a text spells, or else the text."""
    if NUMBER.fullmatch(text):
        return int(number) if (number := float(text)).is_integer() else number
    return BOOLEANS.get(text.lower(), text)


def check_names(attributes: dict[str, Any] | None) -> dict[str, Any] | None:
    if taken := [name for name in FIELDS if name in (attributes or {})]:
        raise InputError(f"'{taken[0]}' is a field of every article, so it cannot be an attribute.")
    return attributes
