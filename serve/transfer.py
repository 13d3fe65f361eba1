"""Logs into the store, and the store out as logs."""

from collections import Counter
from typing import Any

import numpy as np

from newsbase.errors import InputError
from newsbase.io.location import Location, Place
from newsbase.ragged import Ragged
from newsrec.data import mind
from newsrec.data.logs import Logs
from newsrec.data.records import to_milliseconds
from newsrec.data.schema import MISSING, NEVER, milliseconds
from serve.http.messages import CLOCK_SKEW
from serve.store import articles as stored_articles
from serve.store import events
from serve.store.database import Database

MARKER = "EXPORTED.txt"
IMPORTED_AT_ONCE = 10_000
EXPORTED_HISTORY = 1_000


def refuse_future(times: np.ndarray, source: object) -> None:
    latest = times[times != NEVER].max(initial=0)
    if latest > to_milliseconds(None) + CLOCK_SKEW:
        raise InputError(
            f"{source} holds a future time, {np.datetime64(int(latest), 'ms')} UTC. If its times "
            "name no zone, give theirs with --timezone."
        )


def import_logs(database: Database, logs: Logs) -> dict[str, Any]:
    """Store the logs' articles and impressions. Importing them again changes nothing."""
    articles, source = logs.articles, logs.name
    refuse_future(milliseconds(articles["published"]), source)
    first_sight, start = np.full(len(articles) + 1, NEVER), NEVER  # MISSING takes the last place
    for block in logs.impressions.tables():
        times, shown = milliseconds(block["time"]), Ragged.from_arrow(block["candidates"])
        refuse_future(times, source)
        np.minimum.at(first_sight, shown.values, times[shown.owner])
        start = min(start, times.min())
    arrival = np.where(first_sight == NEVER, start, first_sight)[:-1].tolist()
    counts = Counter(articles=stored_articles.put(database, articles, arrival, posted=False))
    ids = articles["id"].to_pylist()
    for block in logs.impressions.tables(IMPORTED_AT_ONCE):
        found = []
        for row, time in zip(block.to_pylist(), milliseconds(block["time"]).tolist(), strict=True):
            labels = zip(row["candidates"], row["clicked"] or (), strict=False)
            if shown_pairs := [(ids[a], click) for a, click in labels if a != MISSING]:
                shown_ids, clicked = [a for a, _ in shown_pairs], [a for a, c in shown_pairs if c]
                history = [ids[a] for a in row["history"] if a != MISSING]
                found.append(
                    events.Event(row["id"], row["user"], time, shown_ids, clicked, history)
                )
        counts["impressions"] += events.record(database, found, whole=True)
    stored = "no_click", "only_clicks"  # only training leaves these out
    skipped = {reason: n for reason, n in logs.notes()["skipped"].items() if reason not in stored}
    return {**counts, "skipped": skipped}


def export_logs(
    database: Database, out: Place, since: int = 0, until: int = NEVER
) -> dict[str, Any]:
    folder = Location.of(out)
    names = "behaviors.tsv", "news.tsv"
    if any((folder / name).is_file() for name in names) and not (folder / MARKER).is_file():
        raise InputError(f"{folder} holds logs that were not exported; name another folder.")
    counts = {"articles": 0, "impressions": 0}
    (folder / MARKER).write(b"Written by `newsdesk rec export`, which may overwrite these logs.\n")
    # Articles are read last and replaced first, so that the impressions never refer past them.
    with (folder / names[0]).replace() as behaviors:
        for page in events.with_histories(database, since, until, EXPORTED_HISTORY):
            lines = (
                mind.impression_line(e.id, e.reader, e.time, e.history or (), e.shown, e.clicked)
                for e in page
            )
            behaviors.write("".join(lines).encode())
            counts["impressions"] += len(page)
        with (folder / names[1]).replace() as news:
            for table in stored_articles.everything(database):
                news.write("".join(map(mind.article_line, table.to_pylist())).encode())
                counts["articles"] += len(table)
    return counts
