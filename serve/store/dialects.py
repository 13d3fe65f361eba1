"""What differs between SQLite and PostgreSQL: connecting, deadlines, and many rows at once."""

import os
from collections.abc import Sequence
from typing import Any

import psycopg
import sqlalchemy as sa

from newsbase.errors import InputError

LOCK_SECONDS = 4
"""How long a writer waits for another."""
IDLE_SECONDS = 3
"""PostgreSQL ends a transaction whose client is silent for this long, which frees its locks."""
ANSWER_SECONDS = 8
"""How long a client waits for PostgreSQL to answer one statement."""
CONNECTIONS = 4
"""The most connections of one process, so that twenty replicas fit PostgreSQL's default of 100."""

# These limits last for one transaction, since behind PgBouncer a session is shared.
BEGIN = {
    "sqlite": "BEGIN IMMEDIATE",
    "postgresql": f"BEGIN; SET LOCAL lock_timeout = '{LOCK_SECONDS}s';"
    f" SET LOCAL idle_in_transaction_session_timeout = '{IDLE_SECONDS}s';"
    f" SET LOCAL tcp_user_timeout = '{IDLE_SECONDS}s'",
}
BEGIN_MIGRATION = {
    "sqlite": "BEGIN IMMEDIATE",
    "postgresql": "BEGIN; SELECT pg_advisory_xact_lock(7810325)",
}
SQLITE_SETTINGS = (
    "auto_vacuum=INCREMENTAL",  # only a new file takes this on
    "journal_mode=WAL",
    "synchronous=FULL",
    "secure_delete=ON",
    "cache_size=-16000",  # in KB; a batch of events must fit, or its pages are written twice
    "wal_autocheckpoint=8000",
    "journal_size_limit=67108864",
)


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


class ImpatientConnection(psycopg.Connection):
    """Gives up on a server that is frozen. Its kernel still answers, so TCP would wait for ever."""

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        try:
            return super().wait(gen, interval, timeout or ANSWER_SECONDS)
        except psycopg.Error:
            if self.info.transaction_status != psycopg.pq.TransactionStatus.ACTIVE:
                raise
            self.close()
            raise psycopg.OperationalError(f"no answer within {ANSWER_SECONDS} s") from None


def _configure_sqlite(connection: Any, _: object) -> None:
    is_new = not connection.execute("PRAGMA page_count").fetchone()[0]
    for setting in SQLITE_SETTINGS[0 if is_new else 1 :]:  # the first one takes the write lock
        connection.execute(f"PRAGMA {setting}")


def new_engine(url: sa.URL, is_patient: bool = False) -> sa.Engine:
    """Return an engine on which a statement stands alone unless `BEGIN` came first."""
    is_sqlite = url.get_backend_name() == "sqlite"
    for_postgresql = {
        "connect_timeout": 3,
        "client_encoding": "utf8",
        "prepare_threshold": None,  # behind PgBouncer, the next statement may get another session
    }
    engine = sa.create_engine(
        url,
        connect_args={"timeout": 3600 if is_patient else LOCK_SECONDS}
        if is_sqlite
        else for_postgresql,
        isolation_level="AUTOCOMMIT",
        pool_size=CONNECTIONS,
        max_overflow=0,
        pool_timeout=LOCK_SECONDS,
        pool_use_lifo=True,
        hide_parameters=True,  # readers' data stays out of logs
    )
    if is_sqlite:
        sa.event.listen(engine, "connect", _configure_sqlite)
    elif not is_patient:

        @sa.event.listens_for(engine, "do_connect")
        def connect(dialect: Any, record: Any, arguments: Any, options: Any) -> Any:
            return ImpatientConnection.connect(*arguments, **options)

    return engine


def put(
    connection: sa.Connection,
    table: sa.Table,
    rows: Sequence[tuple[Any, ...]],
    adding: bool = False,
) -> None:
    """Insert rows that have a value for each column. They replace or add to those of their keys."""
    if not rows:
        return
    names = [f'"{column.name}"' for column in table.columns]
    key = ", ".join(f'"{column.name}"' for column in table.primary_key)
    form = '"{0}" = excluded."{0}"' + (f' + {table.name}."{{0}}"' if adding else "")
    others = [form.format(column.name) for column in table.columns if not column.primary_key]
    action = f"UPDATE SET {', '.join(others)}" if others else "NOTHING"
    start, end = (
        f"INSERT INTO {table.name} ({', '.join(names)})",
        f"ON CONFLICT ({key}) DO {action}",
    )
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql(f"{start} VALUES ({', '.join('?' * len(names))}) {end}", rows)
    else:  # one statement, since no timeout covers a client that vanishes within a pipeline
        arrays = (f"%b::{column.type.compile(connection.dialect)}[]" for column in table.columns)
        columns = tuple(map(list, zip(*rows, strict=True)))
        statement = f"{start} SELECT * FROM unnest({', '.join(arrays)}) {end}"
        connection.exec_driver_sql(statement, columns)
