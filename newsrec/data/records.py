"""Articles and events as Python programs and the server hand them over."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from newsbase.errors import InputError
from newsbase.io.folder import read_manifest
from newsbase.io.frames import Data, Frame, as_input
from newsbase.reading import Reading
from newsrec.data import schema
from newsrec.data.sources import read_logs
from newsrec.signals.counts import SITE, Events

M = TypeVar("M", bound=BaseModel)


class Article(BaseModel):
    """An article to add to a `Recommender`."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    id: str = Field(min_length=1)
    """Any text. A number becomes its text."""
    title: str = Field(max_length=schema.MAX_TITLE)
    """The headline."""
    topic: str | None = None
    """The section. Without one, the model predicts it if it can."""
    published: datetime | None = None
    """The time of publication, in UTC if it names no zone."""
    abstract: str | None = None
    """A summary, which only some models read."""
    entities: str | None = None
    """The title's entities in MIND's JSON, which only `dkn` reads."""


class Impression(BaseModel):
    """What was shown together, and which of it was clicked."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, extra="forbid")

    shown: list[str]
    """The ids of the articles that were shown."""
    clicked: list[str] = []
    """The ids of those that were clicked."""
    time: datetime | None = None
    """When they were shown; by default now."""


def parsed(kind: type[M], items: Iterable[M | Mapping[str, Any]]) -> list[M]:
    try:
        return [kind.model_validate(item) for item in items]
    except ValidationError as error:
        first = error.errors()[0]
        field = "".join(f" {part}" for part in first["loc"])
        raise InputError(f"Bad {kind.__name__.lower()}{field}: {first['msg']}.") from None


def to_milliseconds(moment: datetime | None) -> int:
    """Return a time in milliseconds since 1970. None is now, and a time without a zone is UTC."""
    if moment is None:
        return time.time_ns() // 1_000_000
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)


def articles_table(articles: Iterable[Article | Mapping[str, Any]]) -> pa.Table:
    rows = [article.model_dump() for article in parsed(Article, articles)]
    return pa.Table.from_pylist(rows, schema.ARTICLES)


def events_of(impressions: Iterable[tuple[int, Sequence[str], Sequence[str]]]) -> Events:
    """Return the events of (time, shown ids, clicked ids) triples. A click implies an exposure."""
    ids, times, amounts = [], [], []
    for moment, listed, clicked in impressions:
        shown, clicks = dict.fromkeys([*listed, *clicked]), set(clicked)
        ids += list(shown)
        times += [moment] * len(shown)
        amounts += [(article in clicks, 1, 1 / len(shown)) for article in shown]
    numbers = np.array(amounts, float).reshape(-1, 3)
    return Events.with_site(schema.text_keys(ids), np.array(times, np.int64), numbers)


def events_of_records(impressions: Iterable[Impression | Mapping[str, Any]]) -> Events:
    given = parsed(Impression, impressions)
    return events_of((to_milliseconds(each.time), each.shown, each.clicked) for each in given)


def events_in(table: Data, ids: list[str], reading: Reading) -> Events:
    """Return the events in a table of `Impression` fields, or in a log of the articles `ids`."""
    source = as_input(table, "impressions")
    if isinstance(source, Frame) and "shown" in source.names:
        return events_of_records(source.records(set(source.names) & set(Impression.model_fields)))
    if not ids:
        raise InputError(f"Add the articles of {source} before observing it.")
    if isinstance(source, Frame) or not read_manifest(source):  # prepared data has its own articles
        reading = replace(reading, articles=pa.table({"id": ids, "title": ids}))
    articles, impressions = read_logs(source, reading)
    events = Events.of(impressions)
    keys = schema.text_keys(articles["id"].to_pylist())
    is_site = events.articles == SITE
    return replace(events, articles=np.where(is_site, SITE, keys[events.articles.clip(0)]))
