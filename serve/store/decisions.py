"""What retraining decided, and why."""

import json
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from serve.store import dialects
from serve.store.database import Database
from serve.store.tables import decisions


def record(database: Database, decision: Mapping[str, Any]) -> None:
    with database.writing() as write:
        dialects.put(write.connection, decisions, [(write.seq, json.dumps(decision))])


def latest(database: Database, count: int) -> list[dict[str, Any]]:
    query = sa.select(decisions.c.decision).order_by(decisions.c.seq.desc()).limit(count)
    return [json.loads(row.decision) for row in database.rows(query)]
