"""Experiments: a challenger that serves a share of the readers."""

import hashlib
import random
from typing import NamedTuple

import sqlalchemy as sa

from serve.store.database import Database
from serve.store.tables import experiments

ARMS = ("control", "challenger")
RUNNING = sa.select(experiments).where(experiments.c.ended.is_(None))


class Experiment(NamedTuple):
    seq: int
    control: str
    challenger: str
    share: float
    started: int
    ended: int | None = None
    outcome: str | None = None
    """`promoted`, `rolled back` or `replaced`."""

    def arm_of(self, reader: str | None) -> int:
        """Return 1 for the challenger. A request that names no reader is drawn on its own."""
        if reader is None:
            return int(random.random() < self.share)
        digest = hashlib.blake2b(f"{self.started} {reader}".encode(), digest_size=8).digest()
        return int(int.from_bytes(digest) < self.share * 2**64)

    def trial(self, arm: int) -> int:
        """Return the number under which an arm's events are summed."""
        return 2 * self.seq + arm


def running(database: Database) -> Experiment | None:
    return next((Experiment(*row) for row in database.rows(RUNNING)), None)


def latest(database: Database, count: int) -> list[Experiment]:
    query = sa.select(experiments).order_by(experiments.c.seq.desc()).limit(count)
    return [Experiment(*row) for row in database.rows(query)]
