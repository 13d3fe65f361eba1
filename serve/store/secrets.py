"""Random values that are made once, and that all replicas share."""

from secrets import token_urlsafe

import sqlalchemy as sa

from serve.store import dialects
from serve.store.database import Database
from serve.store.tables import secrets

GENERATED = "generated traffic"
"""A store that has this secret holds no real reader."""


def is_generated(database: Database) -> bool:
    return bool(database.rows(sa.select(secrets).where(secrets.c.name == GENERATED)))


def secret(database: Database, name: str, size: int = 32) -> str:
    """Return the named secret, which the first call makes from `size` random bytes."""
    query = sa.select(secrets.c.value).where(secrets.c.name == name)
    if not database.rows(query):
        with database.writing() as write:
            if not write.connection.scalar(query):
                dialects.put(write.connection, secrets, [(name, token_urlsafe(size))])
    return database.rows(query)[0].value
