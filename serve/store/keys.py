"""The store's number for each article id. Readers' records and the counts hold only these keys."""

from collections.abc import Collection

import sqlalchemy as sa

from newsbase.errors import InputError
from serve.store import dialects
from serve.store.database import Database, pages
from serve.store.tables import keys

LONGEST_ID = 2_000
"""In bytes. PostgreSQL cannot index much longer text."""
_BY_ID = sa.select(keys.c.id, keys.c.key).where(keys.c.id.in_(sa.bindparam("ids", expanding=True)))


def _check(connection: sa.Connection, ids: list[str]) -> None:
    for each in ids if connection.dialect.name == "postgresql" else ():
        if len(each.encode()) > LONGEST_ID:
            raise InputError(f"The id '{each[:60]}…' is longer than {LONGEST_ID:,} bytes.")


def assign(connection: sa.Connection, ids: Collection[str]) -> dict[str, int]:
    """Return the key of each id, giving one to those that have none. It needs the clock's lock."""
    found: dict[str, int] = {}
    for page in pages(list(ids)):
        found.update(connection.execute(_BY_ID, {"ids": page}).all())
    if new := sorted(set(ids).difference(found)):
        _check(connection, new)
        last = connection.scalar(sa.select(sa.func.max(keys.c.key))) or 0
        dialects.put(connection, keys, rows := list(enumerate(new, last + 1)))
        found.update((each, key) for key, each in rows)
    return found


def ids_of(database: Database, wanted: Collection[int]) -> dict[int, str]:
    found = (database.rows(keys.select().where(keys.c.key.in_(p))) for p in pages(list(wanted)))
    return {row.key: row.id for rows in found for row in rows}


def ids_after(database: Database, key: int) -> list[str]:
    """Return the ids of all higher keys, in order. The keys have no gaps."""
    found = database.paged(keys.select().where(keys.c.key > key), keys.c.key, size=50_000)
    return [row.id for rows in found for row in rows]
