"""Opening the store, and writing to it in an order that replicas can follow."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from newsbase.errors import InputError
from serve.store import migrations, tables

T = TypeVar("T")
PAGE = 2_000
UNAVAILABLE = (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.TimeoutError)


def parse_url(text: str) -> sa.URL:
    """Parse a store's URL. SQLite's path is made absolute, since replicas work in other folders."""
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        url = sa.URL.create("unknown")
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url.set(database=os.path.abspath(str(url.database)))
    raise InputError("The store must be sqlite:///FILE or postgresql://USER@HOST/DATABASE.")


def pages(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[start : start + PAGE] for start in range(0, len(items), PAGE))


def _configure_sqlite(connection: Any, _: object) -> None:
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")


class Database:
    def __init__(self, url: str, create: bool = True) -> None:
        self.url = parse_url(url)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        if self.is_sqlite and not create and not os.path.exists(str(self.url.database)):
            raise InputError(f"There is no store at {self.url.database}.")
        waits = (
            {"timeout": 15} if self.is_sqlite else {"connect_timeout": 3, "tcp_user_timeout": 5000}
        )
        self.engine = sa.create_engine(
            self.url,
            connect_args=waits,
            pool_pre_ping=not self.is_sqlite,
            pool_timeout=5,
            hide_parameters=True,  # readers' ids stay out of logs
        )
        if self.is_sqlite:
            sa.event.listen(self.engine, "connect", _configure_sqlite)
        try:
            self._create_or_migrate()
        except sa.exc.DatabaseError as error:
            cause = str(error.orig).splitlines()[0]
            raise InputError(f"Cannot open the store {self.url}: {cause}") from None

    def _create_or_migrate(self) -> None:
        """Create or migrate the tables in one locked transaction: two servers may start at once."""
        latest = migrations.latest_version()
        with self.engine.begin() as connection:
            lock = "BEGIN IMMEDIATE" if self.is_sqlite else "SELECT pg_advisory_xact_lock(7810325)"
            connection.exec_driver_sql(lock)
            if not sa.inspect(connection).has_table(tables.state.name):
                tables.metadata.create_all(connection)
                connection.execute(tables.state.insert().values(schema_version=latest, clock=0))
            version = connection.execute(sa.select(tables.state.c.schema_version)).scalar_one()
            if version > latest:
                raise InputError(
                    f"The store {self.url} has schema version {version}, and this release reads "
                    f"up to version {latest}. Upgrade Newsdesk."
                )
            migrations.migrate(connection, version)

    @contextmanager
    def writing(self) -> Iterator[tuple[sa.Connection, int]]:
        """Yield a transaction and its sequence number. It is durable when the block ends.

        The clock's row stays locked until the commit, so writers commit in the order of their
        numbers. A database sequence would not do: a replica that had read 8 would miss a late 7.
        """
        clock = tables.state.c.clock
        with self.engine.begin() as connection:
            advance = tables.state.update().values(clock=clock + 1).returning(clock)
            yield connection, connection.execute(advance).scalar_one()

    def rows(self, query: sa.Select) -> Sequence[sa.Row]:
        with self.engine.connect() as connection:
            return connection.execute(query).all()

    def paged(
        self, query: sa.Select, *key: sa.Column, size: int = PAGE
    ) -> Iterator[Sequence[sa.Row]]:
        """Yield all rows in the order of a unique key, without holding a transaction open."""
        page = self.rows(query := query.order_by(*key).limit(size))
        while page:
            yield page
            last = tuple(page[-1]._mapping[column] for column in key)
            page = self.rows(query.where(sa.tuple_(*key) > last)) if len(page) == size else []

    def clock(self) -> int:
        return self.rows(sa.select(tables.state.c.clock))[0].clock

    def insert(self, table: sa.Table) -> Any:
        """Return an INSERT that can take an ON CONFLICT clause."""
        return (sqlite if self.is_sqlite else postgresql).insert(table)

    def upsert(self, table: sa.Table) -> Any:
        insert = self.insert(table)
        changes = {c.name: insert.excluded[c.name] for c in table.columns if not c.primary_key}
        return insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=changes)
