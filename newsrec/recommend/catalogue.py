"""The articles that a Recommender knows, in arrays that are changed in place."""

from collections.abc import Iterable
from itertools import repeat

import numpy as np
import pyarrow as pa

from newsbase.io.tables.values import as_text
from newsbase.io.times import NEVER
from newsbase.text.words import fold, tidy
from newsrec.data.schema import MISSING, has_title, milliseconds
from newsrec.recommend.cards import Card, Cards, Index
from newsrec.signals.keys import ByKey

COLUMNS = {
    "present": "?",
    "is_titled": "?",
    "key": "i8",
    "number": "i8",  # in the counts
    "topic": "i4",  # its number in `folded_topics`
    "published": "i8",
    "added": "i8",  # `published`, or else when it arrived
    "opens": "i8",  # the end of an embargo
    "expires": "i8",
}


def folded(topic: str | None) -> str | None:
    return topic and fold(tidy(topic))


class Catalogue:
    """Articles by row. A removed article's row is reused, so memory follows the number present."""

    def __init__(self) -> None:
        self.row_of: dict[str, int] = {}
        self.ids: list[str] = []
        self.titles: list[str] = []
        self.row_by_key = ByKey()
        self.cards: dict[int, Card] = {}
        self.index = Index()
        self.embargoes: dict[str, int] = {}
        """When each article opens that was under embargo at the last change."""
        self.folded_topics: dict[str | None, int] = {None: 0}
        self.columns = {name: np.zeros(0, dtype) for name, dtype in COLUMNS.items()}
        self._free: list[int] = []

    def __len__(self) -> int:
        return len(self.row_of)

    def rows(self, ids: Iterable[str]) -> list[int]:
        """Return each id's row, or MISSING. A number stands for its text, as it does in a table."""
        ids = list(ids)
        rows = list(map(self.row_of.get, ids, repeat(MISSING)))
        if MISSING in rows:
            rows = list(map(self.row_of.get, map(as_text, ids), repeat(MISSING)))
        return rows

    def is_open(self, rows: np.ndarray | slice, time: int) -> np.ndarray:
        """Mark the rows that are neither under embargo nor expired."""
        return (self.columns["opens"][rows] <= time) & (time < self.columns["expires"][rows])

    def can_be_read(self, rows: np.ndarray, time: int) -> np.ndarray:
        """Mark the rows that count in a history, as expired ones still do."""
        return self.columns["is_titled"][rows] & (self.columns["opens"][rows] <= time)

    def under_embargo(self, ids: Iterable[str], time: int) -> set[str]:
        embargoes = self.embargoes
        return {each for each in embargoes.keys() & ids if embargoes[each] > time}

    def _row_for(self, article: str) -> int:
        if article not in self.row_of:
            if not self._free:
                self._free.append(len(self.ids))
                self.ids.append("")
                self.titles.append("")
            self.row_of[article] = self._free.pop()
        return self.row_of[article]

    def put(
        self,
        articles: pa.Table,
        cards: Cards,
        now: int,
        **given: np.ndarray,
    ) -> np.ndarray:
        """Add articles with distinct ids, or replace those of the same id. Return their rows.

        `given` has their `key`, `number`, `opens` and `expires`.
        """
        rows, size = np.array([self._row_for(card.id) for card in cards.cards]), len(self.ids)
        for row, card in zip(rows.tolist(), cards.cards, strict=True):
            self.ids[row], self.titles[row], self.cards[row] = card.id, card.title, card
        self.index.put(rows, cards, size)
        topics = [card.topic for card in cards.cards]
        columns = self.columns = {n: np.pad(c, (0, size - len(c))) for n, c in self.columns.items()}
        columns["added"][rows[~columns["present"][rows]]] = now
        columns["present"][rows] = True
        columns["is_titled"][rows] = has_title(articles)
        known = self.folded_topics
        numbers = {each: known.setdefault(folded(each), len(known)) for each in set(topics)}
        columns["topic"][rows] = [numbers[each] for each in topics]
        for name, column in given.items():
            columns[name][rows] = column
        self.row_by_key[columns["key"][rows]] = rows
        closed = np.flatnonzero(columns["present"] & (columns["opens"] > now)).tolist()
        self.embargoes = {self.ids[row]: int(columns["opens"][row]) for row in closed}
        columns["published"][rows] = milliseconds(articles["published"])
        for times in milliseconds(articles["added"]), milliseconds(articles["published"]):
            columns["added"][rows[times != NEVER]] = times[times != NEVER]
        return rows

    def remove(self, ids: Iterable[str]) -> int:
        rows = [self.row_of.pop(self.ids[row]) for row in set(self.rows(ids)) - {MISSING}]
        self.columns["present"][rows] = False
        self.row_by_key[self.columns["key"][rows]] = MISSING
        self.columns["number"][rows] = self.columns["key"][rows] = MISSING
        self._free += rows
        self.index.remove(np.array(rows, np.int64), len(self.ids))
        return len(rows)
