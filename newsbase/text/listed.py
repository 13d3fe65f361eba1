"""Several values in one cell of text."""

import ast
import re
from contextlib import suppress

ANY_SEPARATOR = r"[,，;；|、\n]"
QUOTED = re.compile(r""" "(?:[^"\\]|\\.)*" | '(?:[^'\\]|\\.)*' """, re.VERBOSE)


def is_bracketed(text: str) -> bool:
    """Return whether the text is a list, as pandas or a database writes one to CSV."""
    return text[:1] + text[-1:] in ("[]", "{}")


def split_cell(text: str, separator: str = ANY_SEPARATOR) -> list[str]:
    """Return the items of a bracketed list, or else split at a regular expression."""
    if not is_bracketed(text):
        return re.split(separator, text)
    text = text[1:-1]
    if not QUOTED.sub("", text).strip(", \n"):
        with suppress(SyntaxError, ValueError):
            return list(map(ast.literal_eval, QUOTED.findall(text)))
    return [each.strip(' "') for each in re.findall(r' *"[^"]*"|[^,]+', text)]
