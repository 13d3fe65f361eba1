"""Editors' rules in the store."""

import sqlalchemy as sa

from newsbase.errors import InputError
from newsrec.recommend.rules import Rule
from serve.store import dialects
from serve.store.database import Database
from serve.store.tables import rules

MOST_RULES = 500
_STAMP = sa.select(sa.func.count(), sa.func.max(rules.c.seq))


def put(database: Database, name: str, rule: Rule) -> None:
    others = sa.select(sa.func.count()).where(rules.c.name != name)
    with database.writing() as write:
        if write.connection.execute(others).scalar_one() >= MOST_RULES:
            raise InputError(f"There are {MOST_RULES} rules, which is the limit. Delete some.")
        text = rule.model_dump_json(by_alias=True, exclude_defaults=True)
        dialects.put(write.connection, rules, [(name, write.seq, text)])


def delete(database: Database, name: str) -> bool:
    """Return whether there was such a rule."""
    with database.writing() as write:
        return write.connection.execute(rules.delete().where(rules.c.name == name)).rowcount > 0


def everything(database: Database) -> dict[str, Rule]:
    rows = database.rows(rules.select().order_by(rules.c.name))
    return {row.name: Rule.model_validate_json(row.rule) for row in rows}


def stamp(database: Database) -> tuple[int, int | None]:
    """Return a value that changes whenever the rules do."""
    count, last = database.rows(_STAMP)[0]
    return count, last
