"""Articles and events as Python programs and the server hand them over."""

import time
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from newsbase.errors import InputError
from newsrec import schema
from newsrec.live import Events

M = TypeVar("M", bound=BaseModel)


class Article(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    id: str = Field(min_length=1)
    title: str = Field(max_length=schema.MAX_TITLE)
    topic: str | None = None
    published: datetime | None = None
    abstract: str | None = None
    entities: str | None = None


class Impression(BaseModel):
    """What was shown together, and which of it was clicked."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, extra="forbid")

    shown: list[str]
    clicked: list[str] = []
    time: datetime | None = None


def parsed(kind: type[M], items: Iterable[M | Mapping[str, Any]]) -> list[M]:
    try:
        return [kind.model_validate(item) for item in items]
    except ValidationError as error:
        first = error.errors()[0]
        field = "".join(f" {part}" for part in first["loc"])
        raise InputError(f"Bad {kind.__name__.lower()}{field}: {first['msg']}.") from None


def to_milliseconds(moment: datetime | None) -> int:
    """None is now, and a time without a zone is UTC."""
    if moment is None:
        return time.time_ns() // 1_000_000
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)


def articles_table(articles: Iterable[Article | Mapping[str, Any]]) -> pa.Table:
    rows = [article.model_dump() for article in parsed(Article, articles)]
    return pa.Table.from_pylist(rows, schema.ARTICLES)


def events_of(impressions: Iterable[tuple[int, Sequence[str], Sequence[str]]]) -> Events:
    """From each impression's time, shown ids and clicked ids. A click implies an exposure."""
    ids, times, amounts = [], [], []
    for moment, listed, clicked in impressions:
        shown, clicks = dict.fromkeys([*listed, *clicked]), set(clicked)
        ids += list(shown)
        times += [moment] * len(shown)
        amounts += [(article in clicks, 1, 1 / len(shown)) for article in shown]
    numbers = np.array(amounts, float).reshape(-1, 3)
    return Events.with_site(schema.text_keys(ids), np.array(times, np.int64), numbers)
