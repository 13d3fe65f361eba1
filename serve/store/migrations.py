"""The steps by which an older store becomes the current version.

To change the schema, change `tables.py` and append the step that does the same to a store of the
version before. A step must spell out its own SQL, since `tables.py` will change again.
"""

from collections.abc import Callable

import numpy as np
import safetensors.numpy
import sqlalchemy as sa

from serve.store.tables import state


def _views(data: bytes) -> bytes:
    """Convert version 1's events. Each had (clicks, exposures, 1 / size), and -2 was the site."""
    old = safetensors.numpy.load(data)
    is_article = old["articles"] != -2
    clicks, exposures, attention = old["amounts"][is_article].T
    names = "article", "time", "exposure_gap", "click_gap", "size", "is_list", "clicked", "sign"
    formats = "<i8", "<i8", "<f4", "<f4", "<i2", "?", "?", "i1"
    size, never = np.rint(exposures / attention), np.full(len(clicks), np.inf)
    columns = [old["articles"][is_article], old["times"][is_article], never, never, size]
    columns += [(size > 1) | (clicks == 0), clicks != 0, exposures]
    return np.rec.fromarrays(columns, list(zip(names, formats, strict=True))).tobytes()


def _to_version_2(connection: sa.Connection) -> None:
    binary = "BLOB" if connection.dialect.name == "sqlite" else "BYTEA"
    for statement in (
        "ALTER TABLE newsdesk_impressions ADD COLUMN context TEXT",
        "CREATE TABLE newsdesk_clicks (reader TEXT NOT NULL, article TEXT NOT NULL,"
        " impression TEXT NOT NULL, time BIGINT NOT NULL,"
        " PRIMARY KEY (reader, article, impression))",
        "INSERT INTO newsdesk_clicks SELECT reader, article, '', time FROM newsdesk_reads",
        "DROP TABLE newsdesk_reads",
        "CREATE TABLE newsdesk_dismissals"
        " (reader TEXT NOT NULL, article TEXT NOT NULL, PRIMARY KEY (reader, article))",
        "CREATE TABLE newsdesk_trails (seq BIGINT NOT NULL, reader TEXT NOT NULL,"
        f" latest BIGINT NOT NULL, events {binary} NOT NULL, articles JSON NOT NULL,"
        " PRIMARY KEY (seq, reader))",
        "CREATE INDEX ix_newsdesk_trails_reader ON newsdesk_trails (reader)",
        "CREATE INDEX ix_newsdesk_trails_latest ON newsdesk_trails (latest)",
        "DELETE FROM newsdesk_vectors",  # a cache, whose layout has changed
    ):
        connection.exec_driver_sql(statement)
    page = sa.text(
        "SELECT seq, events FROM newsdesk_feedback WHERE seq > :seq ORDER BY seq LIMIT 64"
    )
    update = sa.text("UPDATE newsdesk_feedback SET events = :events WHERE seq = :seq")
    last = 0
    while rows := connection.execute(page, {"seq": last}).all():
        connection.execute(update, [{"seq": seq, "events": _views(data)} for seq, data in rows])
        last = rows[-1].seq


STEPS: list[Callable[[sa.Connection], None]] = [_to_version_2]
"""The step from version 1 to 2, then from 2 to 3, and so on."""


def latest_version() -> int:
    return 1 + len(STEPS)


def migrate(connection: sa.Connection, version: int) -> None:
    """Bring a store of the given version up to date, within the caller's transaction."""
    for reached, step in enumerate(STEPS[version - 1 :], version + 1):
        step(connection)
        connection.execute(state.update().values(schema_version=reached))
