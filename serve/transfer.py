"""Logs into the store, and the store out as logs."""

from collections import Counter
from typing import IO, Any

import numpy as np

from newsbase.errors import InputError
from newsbase.io.location import Location, Place
from newsbase.ragged import Ragged
from newsrec.data import mind
from newsrec.data.logs import Logs
from newsrec.data.readers.files import EARLIER, SINCE
from newsrec.data.records import logged_events, to_milliseconds
from newsrec.data.schema import HOUR, NEVER, milliseconds
from serve.http.messages import CLOCK_SKEW
from serve.store import articles as stored_articles
from serve.store import events
from serve.store.database import Database

MARKER = "EXPORTED.txt"
IMPORTED_AT_ONCE = 10_000
EARLIER_SPAN = 168 * HOUR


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
        counts["impressions"] += events.record(database, logged_events(block, ids), whole=True)
    stored = "no_click", "only_clicks"  # only training leaves these out
    skipped = {reason: n for reason, n in logs.notes()["skipped"].items() if reason not in stored}
    return {**counts, "skipped": skipped}


def _write_impressions(database: Database, file: IO[bytes], since: int, until: int) -> int:
    count = 0
    for page in events.with_histories(database, since, until):
        lines = (
            mind.impression_line(e.id, e.reader, e.time, e.history or (), e.shown, e.clicked)
            for e in page
        )
        file.write("".join(lines).encode())
        count += len(page)
    return count


def _write_earlier(database: Database, folder: Location, since: int) -> None:
    """Keep the week before the period, or models would be judged on whose counts are fresher."""
    count = 0
    if since:
        with (folder / EARLIER).replace() as file:
            count = _write_impressions(database, file, since - EARLIER_SPAN, since)
        (folder / SINCE).write(f"{np.datetime64(since, 'ms')}Z\n".encode())
    for name in () if count else (SINCE, EARLIER):
        if (stale := folder / name).is_file():
            stale.filesystem.delete_file(stale.path)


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
        counts["impressions"] = _write_impressions(database, behaviors, since, until)
        _write_earlier(database, folder, since)
        with (folder / names[1]).replace() as news:
            for table in stored_articles.everything(database):
                news.write("".join(map(mind.article_line, table.to_pylist())).encode())
                counts["articles"] += len(table)
    return counts
