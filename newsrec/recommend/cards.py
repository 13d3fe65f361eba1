"""What a page shows of an article, and an index of it for filters."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from newsrec.data.attributes import FIELDS, Value
from newsrec.recommend.where import Condition, Term, term_of


class Card(NamedTuple):
    id: str
    title: str
    topic: str | None
    subtopic: str | None
    abstract: str | None
    url: str | None
    image: str | None
    tags: tuple[str, ...]
    attributes: dict[str, Value]
    published: datetime | None
    expires: datetime | None

    def terms(self) -> Iterator[tuple[str, Term]]:
        """Yield each value that a filter can ask for, with the name of its field."""
        named = [(name, getattr(self, name)) for name in FIELDS] + list(self.attributes.items())
        for name, given in named:
            for value in given if isinstance(given, list | tuple) else [given]:
                if value is not None and value != "":
                    yield name, term_of(name, value)


class Values(NamedTuple):
    """One field's values. A row appears once for each of its own."""

    rows: np.ndarray
    texts: np.ndarray
    numbers: np.ndarray

    @staticmethod
    def of(found: Sequence[tuple[int, int, float]]) -> "Values":
        rows, texts, numbers = zip(*found, strict=True) if found else ((), (), ())
        return Values(np.array(rows, np.int64), np.array(texts, np.int64), np.array(numbers, float))


NO_VALUES = Values.of([])


@dataclass(frozen=True)
class Cards:
    """Some articles' cards, ready to join an index. Their rows are their places here."""

    cards: list[Card]
    values: dict[str, Values]

    @staticmethod
    def of(articles: pa.Table, topics: Sequence[str | None]) -> "Cards":
        cards, found = [], defaultdict(list)
        for place, row in enumerate(articles.select(Card._fields).to_pylist()):
            row["topic"], row["tags"] = topics[place], tuple(json.loads(row["tags"] or "[]"))
            row["attributes"] = json.loads(row["attributes"] or "{}")
            cards.append(Card(**row))
            for name, term in cards[-1].terms():
                found[name].append((place, *term))
        return Cards(cards, {name: Values.of(own) for name, own in found.items()})


def _among(values: np.ndarray, wanted: Sequence[Any]) -> np.ndarray:
    return values == wanted[0] if len(wanted) == 1 else np.isin(values, wanted)


class Index:
    """Every field as arrays, so that any condition is one pass over one of them."""

    def __init__(self) -> None:
        self._fields: dict[str, Values] = {}

    def remove(self, rows: np.ndarray, size: int) -> None:
        stays = np.ones(size, bool)
        stays[rows] = False
        for name, values in list(self._fields.items()):
            if not (keep := stays[values.rows]).any():
                del self._fields[name]
            elif not keep.all():
                self._fields[name] = Values(*(part[keep] for part in values))

    def put(self, rows: np.ndarray, cards: Cards, size: int) -> None:
        self.remove(rows, size)
        for name, new in cards.values.items():
            both = self._fields.get(name, NO_VALUES), new._replace(rows=rows[new.rows])
            self._fields[name] = Values(*map(np.concatenate, zip(*both, strict=True)))

    def meeting(self, condition: Condition, size: int) -> np.ndarray:
        """Mark the rows that meet a condition. Of a row's several values, one is enough."""
        values, marked = self._fields.get(condition.field, NO_VALUES), np.zeros(size, bool)
        if condition.or_missing:
            marked[:] = True
            marked[values.rows] = False
        if condition.texts:
            marked[values.rows[_among(values.texts, condition.texts)]] = True
        if condition.numbers:
            marked[values.rows[_among(values.numbers, condition.numbers)]] = True
        if condition.between:
            least, most = condition.between
            marked[values.rows[(least <= values.numbers) & (values.numbers <= most)]] = True
        return ~marked if condition.is_negated else marked
