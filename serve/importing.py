"""Existing logs, into the store."""

from collections import Counter
from typing import Any

import numpy as np

from newsbase.errors import InputError
from newsbase.io.times import NEVER
from newsbase.ragged import Ragged
from newsrec.data.logs import Logs
from newsrec.data.records import logged_events, to_milliseconds
from newsrec.data.schema import milliseconds
from serve.http.messages import CLOCK_SKEW
from serve.store import articles as stored_articles
from serve.store.database import Database
from serve.store.events import Recorder

IMPORTED_AT_ONCE = 500
"""Few, so that a running server's writes wait only briefly."""


def _refuse_future(times: np.ndarray, source: object) -> None:
    latest = times[times != NEVER].max(initial=0)
    if latest > to_milliseconds(None) + CLOCK_SKEW:
        raise InputError(
            f"{source} holds a future time, {np.datetime64(int(latest), 'ms')} UTC. If its times "
            "name no zone, give theirs with --timezone."
        )


def import_logs(database: Database, logs: Logs) -> dict[str, Any]:
    """Store the logs' articles and impressions. Importing them again changes nothing."""
    articles, source = logs.articles, logs.name
    first_sight, start = np.full(len(articles) + 1, NEVER), NEVER  # MISSING takes the last place
    for block in logs.impressions.tables():
        times, shown = milliseconds(block["time"]), Ragged.from_arrow(block["candidates"])
        _refuse_future(times, source)
        np.minimum.at(first_sight, shown.values, times[shown.owner])
        start = min(start, times.min())
    arrival = np.where(first_sight == NEVER, start, first_sight)[:-1].tolist()
    given = stored_articles.given_by(articles)
    counts = Counter(articles=stored_articles.put(database, given, arrival, posted=False))
    ids, recorder = articles["id"].to_pylist(), Recorder(database)
    # In time order, an impression joins the end of its reader's record, which is the quickest.
    for block in logs.impressions.sort("time").tables(IMPORTED_AT_ONCE):
        counts["impressions"] += recorder.record(logged_events(block, ids), is_whole=True)
    stored = "no_click", "only_clicks"  # only training leaves these out
    skipped = {reason: n for reason, n in logs.notes()["skipped"].items() if reason not in stored}
    return {**counts, "skipped": skipped}
