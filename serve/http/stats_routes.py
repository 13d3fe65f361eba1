"""The routes that say how the site and its models are doing."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import FastAPI, HTTPException, Query, Response

from newsbase.io.times import HOUR, NEVER, zone
from newsrec.data.records import to_datetime, to_milliseconds
from serve import overview, stats
from serve.engines.rec import RecEngine
from serve.http import messages as m
from serve.http import results
from serve.http.answers import answer
from serve.slot import Slot
from serve.store import articles, decisions, experiments, models

WEEK = 168 * HOUR
GROUPING = f"({'|'.join(stats.GROUPINGS)})"
By = Annotated[str, Query(pattern=f"^({GROUPING}(,{GROUPING}){{0,2}})?$")]
OFFLINE = ("validation", "catalogue", "baselines", "remarks", "generated")
"""What a manifest says of how its model did."""


def add_stats_routes(app: FastAPI, slot: Slot[RecEngine]) -> None:
    database, timezone = slot.database, zone(slot.settings.timezone)

    def about(version: str) -> dict[str, Any]:
        manifest = models.manifest_of(database, version)
        return {"version": version, "name": manifest.get("model")} | {
            n: manifest.get(n) for n in OFFLINE
        }

    @app.get("/stats", response_model=results.Stats)
    def get_stats(
        since: datetime | None = None,
        until: datetime | None = None,
        by: By = "hour,model,placement",
    ) -> Response:
        """Lists, exposures, clicks and click rate, by default over a week, and the experiment."""
        start = m.time_of(since, timezone, "since", True) if since else to_milliseconds(None) - WEEK
        stop = m.time_of(until, timezone, "until", True) if until else NEVER
        groups, running = (
            [name for name in stats.GROUPINGS if name in by],
            experiments.running(database),
        )
        return answer(
            {
                "rows": stats.rows(database, start, stop, groups),
                "total": stats.rows(database, start, stop, [])[0],
                "experiment": running and stats.report(database, running),
            }
        )

    @app.get("/stats/overview")
    def get_overview() -> Response:
        """Warnings, the share of the catalogue shown in about a day, and this replica's latency."""
        return answer(overview.overview(slot.engine, slot.monitor))

    @app.get("/stats/rising")
    def get_rising() -> Response:
        """The articles whose readers in the last hour most exceed those of the hours before."""
        return answer({"articles": overview.rising(slot.engine, 10)})

    @app.get("/stats/articles/{id:path}", responses={404: {"description": "No such article"}})
    def get_readers_by_hour(id: m.IdInPath) -> Response:
        """An article's readers in each hour of the last week. Each counts at their latest click."""
        rows = articles.get(database, m.cleaned([id], slot.settings))
        if not rows or articles.is_embargoed(rows[0].published):
            raise HTTPException(404, "There is no such article.")
        return answer({"hours": overview.readers_by_hour(slot.engine, rows[0].key)})

    @app.get("/models")
    def get_models() -> Response:
        """What serves and since when, the latest experiments, and what retraining decided."""
        (version, running), since = models.lineup(database, "rec"), models.since(database, "rec")
        return answer(
            {
                "serving": about(version) | {"since": since and to_datetime(since)},
                "challenger": running and about(running.challenger),
                "undo": models.last_change(database, "rec"),
                "experiments": [
                    stats.report(database, e) for e in experiments.latest(database, 10)
                ],
                "decisions": decisions.latest(database, 20),
            }
        )
