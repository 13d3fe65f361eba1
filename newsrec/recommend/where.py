"""Filters, such as `{"paywall": false, "region": ["uk", "ie"], "words": {"min": 500}}`."""

import math
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from newsbase.errors import InputError
from newsbase.io.tables.values import as_text
from newsbase.text.words import fold, tidy
from newsrec.data.attributes import typed
from newsrec.data.records import to_milliseconds
from newsrec.data.schema import MISSING, text_keys

MOST_FIELDS = 20
MOST_VALUES = 1_000
EXACT = ("id", "url", "image", "abstract")
"""In all other fields, case and spacing make no difference, and "12" is 12."""
TIMES = ("published", "expires")
Filter = Mapping[str, Any]
"""A filter as users write it."""


class Term(NamedTuple):
    """One value, in the form in which it is compared. A boolean is 0 or 1."""

    text: int = MISSING
    """The hash of a text."""
    number: float = math.nan


class Condition(NamedTuple):
    field: str
    texts: tuple[int, ...] = ()
    numbers: tuple[float, ...] = ()
    between: tuple[float, float] | None = None
    or_missing: bool = False
    is_negated: bool = False


Where = tuple[Condition, ...]
"""Conditions that must all hold."""


def _hashed(text: str) -> Term:
    return Term(int(text_keys([text.encode(errors="replace").decode()])[0]))


@lru_cache(maxsize=2**14)
def _loosely(text: str) -> Term:
    value = typed(fold(tidy(text)))
    return _hashed(value) if isinstance(value, str) else Term(number=float(value))


def term_of(field: str, value: object) -> Term:
    if field in TIMES and isinstance(value, str | date):
        with suppress(ValueError):
            return Term(number=to_milliseconds(datetime.fromisoformat(str(value))))
    elif field not in TIMES and isinstance(value, str | int | float | np.generic):
        if field in EXACT:
            return _hashed(as_text(value))
        is_number = isinstance(value, int | float) and abs(value) < 1e15  # as `typed` has it
        return Term(number=float(value)) if is_number else _loosely(as_text(value))
    kind = "a time in ISO 8601" if field in TIMES else "text, a number or a boolean"
    raise InputError(f"In where, '{field}' takes {kind}, not {str(value)[:60]!r}.")


def any_of(field: str, values: Any) -> Condition:
    """Return the condition that a field has one of the values. None stands for having none."""
    values = values if isinstance(values, list | tuple | set) else [values]
    if len(values) > MOST_VALUES:
        raise InputError(f"In where, '{field}' has more than {MOST_VALUES:,} values.")
    terms = [term_of(field, value) for value in values if value is not None]
    texts = tuple(term.text for term in terms if term.text != MISSING)
    numbers = tuple(term.number for term in terms if term.text == MISSING)
    return Condition(field, texts, numbers, or_missing=len(terms) < len(values))


def _bound(field: str, value: object) -> float:
    if math.isnan(number := term_of(field, value).number):
        raise InputError(
            f"In where, min and max of '{field}' take numbers, not {str(value)[:60]!r}."
        )
    return number


def _positive(field: str, given: Any) -> Condition:
    if not isinstance(given, Mapping):
        return any_of(field, given)
    if not given or set(given) - {"min", "max"}:
        raise InputError(f"In where, '{field}' takes a value, a list, or 'not', 'min' and 'max'.")
    least = _bound(field, given["min"]) if "min" in given else -math.inf
    most = _bound(field, given["max"]) if "max" in given else math.inf
    return Condition(field, between=(least, most))


def parse_where(where: Filter | None) -> Where:
    if where is None:
        return ()
    if not isinstance(where, Mapping) or len(where) > MOST_FIELDS:
        raise InputError(f"where takes an object of up to {MOST_FIELDS} fields and their values.")
    conditions = []
    for field, given in where.items():
        if isinstance(given, Mapping) and "not" in given:
            conditions.append(_positive(field, given["not"])._replace(is_negated=True))
            if not (given := {name: value for name, value in given.items() if name != "not"}):
                continue
        conditions.append(_positive(field, given))
    return tuple(conditions)
