"""Opening the store, and writing to it in an order that replicas can follow."""

import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import sqlalchemy as sa

from newsbase.errors import InputError
from serve.store import dialects, migrations, tables
from serve.store.tables import changes, state

T = TypeVar("T")
PAGE = 2_000
SILENCE = 2.0
"""The store counts as down once a check has had no answer for this many seconds."""
_ADVANCE = state.update().values(clock=state.c.clock + 1).returning(state.c.clock)
_CLOCK = sa.select(state.c.clock)


class Unavailable(InputError):
    """The store cannot do this now. The message names the cause."""


def pages(items: Sequence[T], size: int = PAGE) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def _cause(error: sa.exc.DBAPIError) -> str:
    return str(error.orig).strip().partition("\n")[0]


@dataclass
class Write:
    """A transaction with its row of `changes`."""

    connection: sa.Connection
    seq: int
    written: int
    latest: int = 0
    events: bytes | None = None


class Database:
    def __init__(self, url: str, create: bool = True, is_read_only: bool = False) -> None:
        self.is_read_only = is_read_only
        self.url = dialects.parse_url(url)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        if self.is_sqlite and not create and not os.path.exists(str(self.url.database)):
            raise InputError(f"There is no store at {self.url.database}.")
        self.engine = dialects.new_engine(self.url)
        self._one_writer = threading.Lock()  # so that waiting writers hold no connections
        self._failure: str | None = None
        self._checking_since: float | None = None
        try:
            with self.engine.connect() as connection:
                version = self._version(connection)
            if version != migrations.latest_version():
                if is_read_only:
                    raise InputError(f"No server of this release has used {self.url} yet.")
                self._create_or_migrate()
        except sa.exc.DBAPIError as error:
            raise InputError(f"Cannot open the store {self.url}: {_cause(error)}") from None

    def _version(self, connection: sa.Connection) -> int:
        """Return the schema's version, or 0 if there are no tables yet."""
        if not sa.inspect(connection).has_table(state.name):
            return 0
        version = connection.execute(sa.select(state.c.schema_version)).scalar_one()
        if version > migrations.latest_version():
            raise InputError(
                f"The store {self.url} has schema version {version}, and this release reads "
                f"up to version {migrations.latest_version()}. Upgrade Newsdesk."
            )
        return version

    def _create_or_migrate(self) -> None:
        """Create or migrate the tables in one locked transaction: two servers may start at once."""
        engine = dialects.new_engine(self.url, is_patient=True)
        try:
            with engine.begin() as connection:
                connection.exec_driver_sql(dialects.BEGIN_MIGRATION[engine.name])
                if version := self._version(connection):
                    migrations.migrate(connection, version)
                    return
                tables.metadata.create_all(connection)
                dialects.put(connection, state, [(migrations.latest_version(), 0)])
                dialects.put(connection, changes, [(0, time.time_ns(), 0, None)])
        finally:
            engine.dispose()

    @property
    def failure(self) -> str | None:
        """Why the store is down, as far as `check` can tell."""
        since = self._checking_since
        is_silent = since is not None and time.monotonic() - since > SILENCE
        return self._failure or ("The store does not answer." if is_silent else None)

    def check(self) -> None:
        """Ask the store for a sign of life. While it gives none, all other calls fail at once."""
        self._checking_since = time.monotonic()
        try:
            with self._explained(), self.engine.connect() as connection:
                connection.execute(_CLOCK).all()
            self._failure = None
        except Unavailable as error:
            self._failure = str(error)
        self._checking_since = None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sa.exc.DataError as error:
            raise InputError(f"The store cannot hold this: {_cause(error)}") from None
        except sa.exc.DBAPIError as error:
            raise Unavailable(f"The store failed: {_cause(error)}") from None
        except sa.exc.TimeoutError:
            raise Unavailable("The store does not answer.") from None

    @contextmanager
    def connected(self) -> Iterator[sa.Connection]:
        if failure := self.failure:
            raise Unavailable(failure)
        with self._explained(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        """Yield a transaction that replicas need not follow. It is durable when the block ends."""
        if self.is_read_only:
            raise Unavailable("The store was opened only for reading.")
        if self.failure or not self._one_writer.acquire(timeout=dialects.LOCK_SECONDS):
            raise Unavailable(self.failure or "The store is busy with another write.")
        try:
            with self.connected() as connection:
                connection.exec_driver_sql(dialects.BEGIN[self.engine.name])
                yield connection
                connection.commit()
        finally:
            self._one_writer.release()

    @contextmanager
    def writing(self) -> Iterator[Write]:
        """Yield a transaction with the next sequence number.

        The clock's row stays locked until the commit, so writers commit in the order of their
        numbers. A database sequence would not do: a replica that had read 8 would miss a late 7.
        """
        with self.transaction() as connection:
            write = Write(connection, connection.execute(_ADVANCE).scalar_one(), time.time_ns())
            yield write
            row = write.seq, write.written, write.latest, write.events
            dialects.put(connection, changes, [row])

    def rows(self, query: sa.Executable, **values: Any) -> Sequence[sa.Row]:
        with self.connected() as connection:
            return connection.execute(query, values).all()

    def paged(
        self, query: sa.Select, *key: sa.Column, size: int = PAGE
    ) -> Iterator[Sequence[sa.Row]]:
        """Yield all rows in the order of a unique key, without holding a transaction open."""
        page = self.rows(query := query.order_by(*key).limit(size))
        while page:
            yield page
            last = tuple(page[-1]._mapping[column] for column in key)
            page = self.rows(query.where(sa.tuple_(*key) > last)) if len(page) == size else []

    def delete(self, table: sa.Table, condition: sa.ColumnElement[bool], size: int = PAGE) -> None:
        """Delete rows in small transactions, so that other writes need not wait."""
        some = sa.select(*table.primary_key).where(condition).order_by(*table.primary_key)
        statement = table.delete().where(sa.tuple_(*table.primary_key).in_(some.limit(size)))
        while self.rows(some.limit(1)):
            with self.transaction() as connection:
                connection.execute(statement)
            time.sleep(0.01)  # neither lock is fair

    def clock(self) -> int:
        return self.rows(_CLOCK)[0].clock

    def empty_log(self) -> None:
        """Move SQLite's write-ahead log into its file."""
        if self.is_sqlite:
            self.rows(sa.text("PRAGMA wal_checkpoint(TRUNCATE)"))
