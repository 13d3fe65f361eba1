"""The steps by which an older store becomes the current version.

To change the schema, change `tables.py` and append the step that does the same to a store of the
version before. A step must spell out its own tables, since `tables.py` will change again.
"""

from collections.abc import Callable

import sqlalchemy as sa

from serve.store import version_1
from serve.store.tables import state

STEPS: list[Callable[[sa.Connection], None]] = [version_1.migrate]
"""The step from version 1 to 2, then from 2 to 3, and so on."""


def latest_version() -> int:
    return 1 + len(STEPS)


def migrate(connection: sa.Connection, version: int) -> None:
    """Bring a store of the given version up to date, within the caller's transaction."""
    for reached, step in enumerate(STEPS[version - 1 :], version + 1):
        step(connection)
        connection.execute(state.update().values(schema_version=reached))
