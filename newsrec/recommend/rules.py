"""Editors' rules: pin, boost and block."""

from collections.abc import Callable, Mapping
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from newsbase.io.times import NEVER
from newsbase.text.words import fold, tidy
from newsrec.data.records import to_milliseconds
from newsrec.recommend.where import MOST_VALUES, Where, any_of, parse_where

LONGEST_LIST = 1_000
"""The most articles of a list, over all its pages."""


class Rule(BaseModel):
    """One of `pin`, `boost` and `block`, for either `articles` or a `where`."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        populate_by_name=True,
        use_attribute_docstrings=True,
    )

    pin: int | None = Field(None, ge=1, le=LONGEST_LIST)
    """A position, from 1. The best of the rule's articles that may be shown takes it."""
    boost: float | None = Field(None, ge=-100, le=100)
    """What is added to the score. 1 counts as much as 2.7 times the chance of a click."""
    block: bool = False
    """Whether the articles are kept out of lists. A block wins over a pin."""
    articles: list[str] | None = Field(None, max_length=MOST_VALUES)
    """The ids that the rule is for."""
    where: dict[str, Any] | None = None
    """Or a filter that selects them."""
    placement: str | None = Field(None, max_length=200)
    """The box that the rule is for; by default all."""
    start: datetime | None = Field(None, alias="from")
    """When it comes into force."""
    until: datetime | None = None
    """When it ends."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.pin is not None) + (self.boost is not None) + self.block != 1:
            raise ValueError("give one of pin, boost and block")
        if (self.articles is None) == (self.where is None):
            raise ValueError("give either articles or where")
        if self.period[0] >= self.period[1]:
            raise ValueError("from must be before until")
        parse_where(self.where)
        return self

    @cached_property
    def conditions(self) -> Where:
        return parse_where(self.where) if self.articles is None else (any_of("id", self.articles),)

    @cached_property
    def period(self) -> tuple[int, int]:
        start = to_milliseconds(self.start) if self.start else 0
        return start, to_milliseconds(self.until) if self.until else NEVER

    @cached_property
    def box(self) -> str | None:
        return box_of(self.placement)


def box_of(placement: str | None) -> str | None:
    return fold(tidy(str(placement))) if placement else None


class Pin(NamedTuple):
    position: int
    name: str
    matches: np.ndarray
    """Marks the rows that may take the position."""
    rows: np.ndarray
    """The same rows, by number."""


class Effects(NamedTuple):
    """What the rules do to one placement at one moment. Arrays have a value for each row."""

    is_unblocked: np.ndarray
    boost: np.ndarray
    is_raised: np.ndarray | None
    """Marks the rows whose boost is positive, if there are any."""
    boosts: dict[str, np.ndarray]
    """The rows that each boosting rule marks."""
    pins: list[Pin]
    """In the order of their positions."""

    @staticmethod
    def of(
        rules: Mapping[str, Rule],
        meeting: Callable[[Where], np.ndarray],
        live: np.ndarray,
        is_open: np.ndarray,
    ) -> "Effects":
        """A pin that names its articles takes any that are open, even from before the window."""
        is_unblocked, boost = np.ones(len(live), bool), np.zeros(len(live), np.float32)
        boosts, pins = {}, []
        for name, rule in sorted(rules.items()):
            marked = meeting(rule.conditions)
            if rule.pin is not None:
                marked = marked & (live if rule.articles is None else is_open)
                pins.append(Pin(rule.pin, name, marked, np.flatnonzero(marked)))
            elif rule.boost is not None:
                boost += marked * np.float32(rule.boost)
                boosts[name] = marked
            else:
                is_unblocked &= ~marked
        is_raised = boost > 0 if (boost > 0).any() else None
        return Effects(is_unblocked, boost, is_raised, boosts, sorted(pins))
