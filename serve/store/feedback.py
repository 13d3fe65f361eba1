"""What each write changed in the live counts, for replicas to follow."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import sqlalchemy as sa

from newsrec.data.schema import MISSING
from newsrec.signals.events import TRAIL, VIEW, Events
from newsrec.signals.readers import Change, events_of
from serve.store.database import Database
from serve.store.tables import feedback, trails


def write(connection: sa.Connection, seq: int, changes: Sequence[tuple[str, Change]]) -> None:
    """Store the events of the changes, each of which comes with its reader's id."""
    events, ids = events_of([change for _, change in changes])
    if len(views := events.views):
        latest = int(views["time"].max())
        connection.execute(feedback.insert().values(seq=seq, latest=latest, events=views.tobytes()))
    places = defaultdict(list)
    for place, owner in enumerate(events.trails["owner"].tolist()):
        places[changes[owner][0]].append(place)
    rows = []
    for reader, own in places.items():
        records = events.trails[own]
        earlier = [ids[key] for key in np.unique(records["earlier"]).tolist() if key != MISSING]
        row = {"latest": int(records["time"].max()), "events": records.tobytes()}
        rows.append(row | {"seq": seq, "reader": reader, "articles": earlier})
    if rows:
        connection.execute(trails.insert(), rows)


def between(
    database: Database, after: int, through: int, since: int
) -> Iterator[tuple[Events, set[str]]]:
    """Yield the changes between two sequence numbers, for events from `since` on.

    Each comes with the ids of the earlier clicks that it refers to.
    """

    def pages(table: sa.Table, size: int) -> Iterator[Sequence[sa.Row]]:
        wanted = table.c.seq > after, table.c.seq <= through, table.c.latest >= since
        return database.paged(sa.select(table).where(*wanted), *table.primary_key, size=size)

    def records(page: Sequence[sa.Row], kind: np.dtype) -> np.ndarray:
        found = np.frombuffer(b"".join(row.events for row in page), kind)
        return found[found["time"] >= since]

    for page in pages(feedback, 64):
        yield Events(records(page, VIEW), np.empty(0, TRAIL)), set()
    for page in pages(trails, 2000):
        ids = {each for row in page for each in row.articles}
        yield Events(np.empty(0, VIEW), records(page, TRAIL)), ids
