"""The state of the site at a glance, with plain warnings."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from newsbase.io.times import HOUR, NEVER
from newsrec.data.records import to_datetime, to_milliseconds
from newsrec.recommend.edition import Edition
from newsrec.signals.counts import AT, EXPOSURES
from newsrec.signals.readership import COUNT, KEY, MOST_HOURS
from serve import stats
from serve.engines.rec import RecEngine
from serve.monitor import Monitor
from serve.store import models
from serve.store.database import Unavailable
from serve.store.secrets import is_generated

DAY = 24 * HOUR
OLD_MODEL_DAYS = 14
MANY = 0.2
"""The share of requests with unknown ids that deserves a warning."""
SHOWN_LATELY = 2**-6
"""What is left of one exposure after a day, at a half-life of four hours."""


def _store_warnings(engine: RecEngine, now: int) -> Iterator[tuple[str, str]]:
    database = engine.database
    if now - (since := models.since(database, "rec") or now) > OLD_MODEL_DAYS * DAY:
        days = (now - since) // DAY
        yield "old model", f"The model has served for {days} days. Run `newsdesk rec retrain`."
    lists = {
        row["model"]: row["lists"] for row in stats.rows(database, now - DAY, NEVER, ["model"])
    }
    if lists.get(None, 0) > 0.5 * sum(lists.values()):
        yield "no credit", "Most events lack the id of their list, so no model gets the credit."
    experiment = engine.lineup.experiment
    if experiment and (report := stats.report(database, experiment))["verdict"] in (
        "invalid",
        "worse",
    ):
        yield "experiment", report["summary"]


def _warnings(engine: RecEngine, edition: Edition, monitor: Monitor) -> Iterator[tuple[str, str]]:
    now, moment = to_milliseconds(None), edition.moment
    if failure := engine.database.failure:
        yield "store", f"Events are not being saved. {failure}"
    if not engine.counter.latest_event:
        yield "no events", "No event has arrived yet, so lists know nothing of what is popular."
    elif now - engine.counter.latest_event > HOUR:
        yield "no events", "No event has arrived for over an hour."
    if not moment.live.any():
        yield "no articles", "No article is recent enough to be recommended."
    elif moment.age[moment.live].min() > DAY:
        yield "no articles", "No article is less than a day old."
    yield from (("feed", feed.error) for feed in engine.feeds if feed.error)
    if len(unknown := list(monitor.unknown)) >= 20 and (share := np.mean(unknown)) > MANY:
        yield "unknown ids", f"{share:.0%} of the last requests with events named unknown articles."
    with suppress(Unavailable):
        yield from _store_warnings(engine, now)


def overview(engine: RecEngine, monitor: Monitor) -> dict[str, Any]:
    with engine.mirror.using:
        edition = engine.recommender.edition()
        moment = edition.moment
        shown = moment.exposures[AT["4h"], EXPOSURES][moment.live] > SHOWN_LATELY
        moment.age  # noqa: B018  # it must be computed before the catalogue can change
    generated = False
    with suppress(Unavailable):
        generated = is_generated(engine.database)
    latest = engine.counter.latest_event
    return {
        "warnings": [{"about": a, "text": text} for a, text in _warnings(engine, edition, monitor)],
        "articles": len(shown),
        "share_shown": float(shown.mean()) if len(shown) else None,
        "latency": monitor.latency(),
        "latest_event": to_datetime(latest) if latest else None,
        "generated": generated,
    }


def rising(engine: RecEngine, count: int) -> list[dict[str, Any]]:
    """Return the articles whose last hour most exceeds their five hours before."""
    with engine.mirror.using:
        edition = engine.recommender.edition()
        now, before = edition.reads(1), (edition.reads(6) - edition.reads(1)) / 5
        surprise = np.where(edition.moment.live, (now - before) / np.sqrt(before + 1), 0)
        rows = [row for row in np.argsort(-surprise)[:count].tolist() if surprise[row] > 0]
        cards = [edition.catalogue.cards[row] for row in rows]
    return [
        {"id": card.id, "title": card.title, "topic": card.topic}
        | {"readers": int(now[row]), "hourly_before": round(float(before[row]), 1)}
        for row, card in zip(rows, cards, strict=True)
    ]


def readers_by_hour(engine: RecEngine, key: int) -> list[dict[str, Any]]:
    """Return an article's readers in each hour of the last week that had any."""
    hours: dict[int, int] = {}
    for start, bucket in engine.recommender.readership.buckets.items():
        own = int(bucket[COUNT][bucket[KEY] == key].sum())
        hours[start - start % HOUR] = hours.get(start - start % HOUR, 0) + own
    oldest = to_milliseconds(None) - MOST_HOURS * HOUR
    found = sorted((hour, count) for hour, count in hours.items() if count > 0 and hour >= oldest)
    return [{"hour": to_datetime(hour), "readers": count} for hour, count in found]
