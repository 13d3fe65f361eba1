"""Articles and events as Python programs and the server hand them over."""

import json
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Self, TypeVar

import pyarrow as pa
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from newsbase.errors import InputError
from newsbase.io.folder import read_manifest
from newsbase.io.frames import Data, Frame, Input, as_input, is_data
from newsbase.reading import Reading
from newsbase.text.urls import clean_url
from newsrec.data import schema
from newsrec.data.attributes import Value, check_names
from newsrec.data.context import context_text
from newsrec.data.sources import read_logs
from newsrec.signals.readers import Event

M = TypeVar("M", bound=BaseModel)
AS_JSON = ("tags", "attributes")
"""The fields of an article that tables hold as JSON text."""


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
    """A summary for its card. Only some models read it."""
    entities: str | None = None
    """The title's entities in MIND's JSON, which only `dkn` reads."""
    subtopic: str | None = None
    """A part of the section."""
    url: str | None = None
    """The link to its page."""
    image: str | None = None
    """The link to its picture."""
    tags: list[str] | None = None
    """What it is about."""
    attributes: Annotated[dict[str, Value | None] | None, AfterValidator(check_names)] = None
    """Text, numbers, booleans or lists of text, by which lists can be filtered."""
    expires: datetime | None = None
    """From this time on it is neither scored nor recommended."""


class Impression(BaseModel):
    """What was shown together, and which of it was clicked."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, extra="forbid")

    shown: list[str] = []
    """The ids of the articles that were shown. A page view has none."""
    clicked: list[str] = []
    """The ids of those that were clicked."""
    time: datetime | None = None
    """When they were shown; by default now."""
    user: str | None = None
    """The reader's id. Without one, every impression counts as another reader's."""
    dismissed: list[str] = []
    """The ids of articles that `user` does not want to be recommended."""
    placement: str | None = None
    """The name of the box that showed them."""
    context: dict[str, bool | int | float | str | None] | None = None
    """Up to four named values, such as `{"device": "phone"}`."""

    @model_validator(mode="after")
    def _has_a_reader(self) -> Self:
        if self.dismissed and not self.user:
            raise ValueError("dismissed needs a user")
        return self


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


def to_datetime(milliseconds: int) -> datetime:
    return datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=milliseconds)


def articles_table(articles: Iterable[Article | Mapping[str, Any]]) -> pa.Table:
    rows = [article.model_dump() for article in parsed(Article, articles)]
    for row in rows:
        row |= {name: json.dumps(row[name]) if row[name] else None for name in AS_JSON}
    return pa.Table.from_pylist(rows, schema.ARTICLES)


def _event(given: Impression) -> Event:
    context = context_text(given.placement, given.context)
    time = to_milliseconds(given.time)
    reader = given.user or ""
    return Event("", reader, time, given.shown, given.clicked, None, context, given.dismissed)


def logged_events(impressions: pa.Table, ids: Sequence[str]) -> list[Event]:
    """Return the labelled impressions of a log in terms of `ids`, without unknown articles."""
    events = []
    times = schema.milliseconds(impressions["time"]).tolist()
    for row, moment in zip(impressions.drop_columns("time").to_pylist(), times, strict=True):
        labels = zip(row["candidates"], row["clicked"] or (), strict=False)
        if pairs := [(ids[each], click) for each, click in labels if each != schema.MISSING]:
            shown, clicked = [each for each, _ in pairs], [each for each, click in pairs if click]
            history = [ids[each] for each in row["history"] if each != schema.MISSING]
            events.append(
                Event(row["id"], row["user"], moment, shown, clicked, history, row["context"])
            )
    return events


def observations(
    given: Iterable[Impression | Mapping[str, Any]] | Data, ids: Iterable[str], reading: Reading
) -> list[Event]:
    """Return the impressions in records, in a table of them, or in a log of the articles `ids`."""
    if is_data(given):
        source = as_input(given, "impressions")
        if not (isinstance(source, Frame) and "shown" in source.names):
            return _events_in_log(source, list(ids), reading)
        given = source.records(set(source.names) & set(Impression.model_fields))
    events = map(_event, parsed(Impression, given))
    return [each.with_ids(clean_url) if reading.clean_urls else each for each in events]


def _events_in_log(source: Input, ids: list[str], reading: Reading) -> list[Event]:
    if not ids:
        raise InputError(f"Add the articles of {source} before observing it.")
    if isinstance(source, Frame) or not read_manifest(source):  # prepared data has its own articles
        known = replace(Frame.of(pa.table({"id": ids, "title": ids}), "the ids"), is_clean=True)
        inputs = {name: own for name, own in reading.inputs.items() if name != "articles"}
        reading = replace(reading, articles=known, attributes=(), inputs=inputs)
    articles, impressions = read_logs(source, reading)
    return logged_events(impressions, articles["id"].to_pylist())
