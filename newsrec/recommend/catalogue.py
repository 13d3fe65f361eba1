"""The articles that a Recommender knows, in arrays that are changed in place."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import torch

from newsbase.io.tables.rows import as_text
from newsbase.tensors import tensor
from newsrec.data.schema import MISSING, NEVER, milliseconds
from newsrec.models.base import Encodings
from newsrec.signals.evidence import Articles

COLUMNS = {"present": "?", "topic": "i4", "published": "i8", "added": "i8"}
COLUMNS |= {"number": "i8", "signal_topic": "i8", "topic_share": "f4"}


class Catalogue:
    """Articles by row. A removed article's row is reused, so memory follows the number present."""

    def __init__(self) -> None:
        self.row_of: dict[str, int] = {}
        self.ids: list[str] = []
        self.titles: list[str] = []
        self.topics: dict[str | None, int] = {None: 0}
        self.encodings: Encodings = {}
        self.columns = {name: np.zeros(0, dtype) for name, dtype in COLUMNS.items()}
        self._storage: Encodings = {}
        self._free: list[int] = []

    def __len__(self) -> int:
        return len(self.row_of)

    def rows(self, ids: Iterable[str]) -> list[int]:
        """Return each id's row, or MISSING. A number stands for its text, as it does in a table."""
        row_of = self.row_of.get
        return [row_of(each if type(each) is str else as_text(each), MISSING) for each in ids]

    def topic_of(self, row: int) -> str | None:
        return list(self.topics)[self.columns["topic"][row]]

    def for_signals(self) -> Articles:
        """Return a view of the rows, which holds until the next change."""
        names = "number", "signal_topic", "topic_share", "published", "added"
        numbers, *others = (self.columns[name] for name in names)
        return Articles(self.encodings, numbers, self.titles, *others)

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
        topics: Sequence[str | None],
        encodings: Encodings,
        now: int,
        **for_signals: np.ndarray,
    ) -> None:
        """Add articles with distinct ids, or replace those of the same id.

        `for_signals` gives their `number`, `signal_topic` and `topic_share`.
        """
        ids = articles["id"].to_pylist()
        rows = np.array([self._row_for(each) for each in ids])
        for row, each, title in zip(rows.tolist(), ids, articles["title"].to_pylist(), strict=True):
            self.ids[row], self.titles[row] = each, title
        size = len(self.ids)
        columns = self.columns = {n: np.pad(c, (0, size - len(c))) for n, c in self.columns.items()}
        columns["added"][rows[~columns["present"][rows]]] = now
        columns["present"][rows] = True
        columns["topic"][rows] = [self.topics.setdefault(t, len(self.topics)) for t in topics]
        for name, column in for_signals.items():
            columns[name][rows] = column
        published = columns["published"][rows] = milliseconds(articles["published"])
        columns["added"][rows[published != NEVER]] = published[published != NEVER]
        if "added" in articles.column_names:
            columns["added"][rows] = articles["added"].to_numpy()
        for name, values in encodings.items():
            stored = self._storage.get(name, values[:0])
            if len(stored) < size:
                room = stored.new_zeros(size + size // 4 - len(stored), *stored.shape[1:])
                stored = self._storage[name] = torch.cat([stored, room])
            stored[tensor(rows)] = values
            self.encodings[name] = stored[:size]

    def remove(self, ids: Iterable[str]) -> int:
        rows = [self.row_of.pop(self.ids[row]) for row in set(self.rows(ids)) - {MISSING}]
        self.columns["present"][rows] = False
        self.columns["number"][rows] = MISSING
        self._free += rows
        return len(rows)
