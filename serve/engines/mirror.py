"""Keeping a recommender's catalogue and rules in step with the store."""

import threading
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from newsbase.io.times import HOUR, NEVER
from newsbase.ragged import distinct
from newsrec import Recommender
from newsrec.data.records import to_milliseconds
from newsrec.data.schema import MISSING
from newsrec.models.base import Encodings
from newsrec.recommend.cards import Cards
from serve.store import articles, changes, rules
from serve.store.database import Database, pages
from serve.store.vectors import VectorCache

OLD_ARTICLES = 20_000
"""The most articles from before the window, and the most unknown ids, that are remembered."""
Wanted = Collection[str | int]
"""Ids or keys of articles."""


def _expiry(row: sa.Row) -> int:
    """A deleted article has expired: it stays in histories, but is neither scored nor listed."""
    return 0 if row.deleted else row.expires or NEVER


class Mirror:
    """Holds the articles of the window, and older ones while they are asked for."""

    def __init__(self, recommender: Recommender, database: Database) -> None:
        self.recommender, self.database = recommender, database
        self._caches = [VectorCache(database, ranker) for ranker in recommender.rankers]
        self.vectors = self._caches[0]
        self.changing = threading.RLock()
        """Held by whoever changes the catalogue or the counts. Requests never wait for it."""
        self.using = threading.Lock()
        """Held while a request reads the catalogue, and briefly while it changes."""
        self._absent: set[str | int] = set()
        self._position = changes.newest(database)
        self._following_rules = threading.Lock()
        self._rules_stamp: object = None

    def horizon(self) -> int:
        return to_milliseconds(None) - round(self.recommender.window_hours * HOUR)

    def load_window(self) -> None:
        for rows in articles.added_since(self.database, self.horizon()):
            self._add(rows)
        self.follow_rules()

    def encoded(self, table: pa.Table) -> list[Encodings]:
        """Return what each model makes of some articles, from the store if it has that."""
        return [cache.get(table) for cache in self._caches]

    def _add(self, rows: Sequence[sa.Row]) -> None:
        if not rows:
            return
        encodings = self.encoded(table := articles.as_table(rows))
        stored = {
            "key": np.array([row.key for row in rows]),
            "opens": np.array([row.published or 0 for row in rows]),
            "expires": np.array([_expiry(row) for row in rows]),
        }
        cards = Cards.of(table, self.recommender.topics_of(table, encodings[0]))
        with self.using:
            self.recommender.add_encoded(table, encodings, cards, **stored)

    def _refresh(self, rows: Sequence[sa.Row]) -> None:
        """Encode without the lock. Then read again, so that no stale row replaces a newer one."""
        if rows:
            self.encoded(articles.as_table(rows))
            with self.changing:
                self._add(articles.get(self.database, [row.id for row in rows]))

    def follow(self) -> None:
        """Take on the articles that have changed."""
        seen = self._position
        if (newest := changes.newest(self.database, seen)) == seen:
            return
        for rows in articles.changed_between(self.database, seen.seq, newest.seq):
            with self.changing:
                horizon, held = self.horizon(), self.recommender.catalogue.row_of
                pinned = self.recommender.pinned_ids()
                wanted = [r for r in rows if r.added >= horizon or r.id in held or r.id in pinned]
                self._absent.difference_update(each for row in rows for each in (row.id, row.key))
            self._refresh(wanted)
        self._position = max(self._position, newest)

    def follow_rules(self) -> None:
        """Take on the editors' rules if they have changed, and load the articles that they pin."""
        with self._following_rules:
            if (stamp := rules.stamp(self.database)) != self._rules_stamp:
                found = rules.everything(self.database)
                with self.using:
                    self.recommender.set_rules(found)
                self.fetch(self.lacking_ids(self.recommender.pinned_ids()))
                self._rules_stamp = stamp

    def lacking_ids(self, ids: Collection[str]) -> set[str]:
        """Return the ids that are neither loaded nor known to be absent from the store."""
        return set(self.recommender.unknown(ids)).difference(self._absent)

    def lacking_keys(self, keys: np.ndarray, newest: int | None = None) -> set[int]:
        """The same for keys. With `newest`, it looks only at that many of the last that exist."""
        is_lacking = self.recommender.catalogue.row_by_key[keys] == MISSING
        if not is_lacking.any():
            return set()
        if newest is None:
            return set(distinct(keys[is_lacking]).tolist()).difference(self._absent)
        existing = [key for key in keys.tolist() if key not in self._absent]
        return self.lacking_keys(np.array(existing[-newest:], np.int64))

    def fetch(self, wanted: Wanted) -> None:
        """Load articles by their ids or keys, and note which of them the store does not have."""
        for page in pages(list(wanted)):
            ids = [each for each in page if isinstance(each, str)]
            keys = [each for each in page if isinstance(each, int)]
            with self.changing:
                rows = articles.get(self.database, ids, keys)
                absent = set(page).difference(each for row in rows for each in (row.id, row.key))
                self._absent = absent | (
                    self._absent if len(self._absent) < OLD_ARTICLES else set()
                )
            self._refresh(rows)

    def forget_old(self) -> None:
        with self.changing:
            with self.using:
                self.recommender.forget_old(keep=OLD_ARTICLES)
            state, numbers = (
                self.recommender.signal_state,
                self.recommender.catalogue.columns["number"],
            )
            state.forget_faded(state.time, numbers)
