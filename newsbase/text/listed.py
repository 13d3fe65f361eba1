"""Several values in one cell of text."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

ANY_SEPARATOR = r"[,，;；|｜、､﹐﹑،؛፣၊\n\t]"
QUOTED = re.compile(r""" "(?:[^"\\]|\\.)*" | '(?:[^'\\]|\\.)*' """, re.VERBOSE)
OBJECTS = re.compile(r"""\[\s*(\{|\w*\(['"\w]+[^()]*[,=]|\[)|\{\s*['"][^'"]*['"]\s*:|a:\d+:\{""")
"""Matches how Python, JSON and PHP start to write them."""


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


def holds_objects(text: str) -> bool:
    """Return whether the text is an object or a list of objects or pairs, rather than of texts."""
    return OBJECTS.match(text) is not None


def parsed(text: str) -> Any:
    """Return the objects that the text holds, as JSON or Python writes them, or else the text."""
    if text.lstrip()[:1] in ("[", "{"):
        for parse in json.loads, ast.literal_eval:
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return parse(text.strip())
    return text
