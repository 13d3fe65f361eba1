"""Moving logs into and out of the serving store, and retraining on them."""

from datetime import timedelta
from typing import TYPE_CHECKING, Any, Literal

from newsbase.errors import InputError
from newsbase.io.frames import Data
from newsbase.io.location import Place
from newsbase.io.times import period
from newsbase.reading import Reading
from newsbase.settings import collect
from newsrec.data.logs import Logs
from newsrec.data.sources import open_log
from pipelines.arguments import (
    Config,
    Time,
    reading_of,
    seconds_in,
)
from pipelines.common import server_url, store_url
from pipelines.results.rec import (
    Retraining,
    Transfer,
)
from pipelines.runtime.choice import runner_for

if TYPE_CHECKING:
    pass


def import_logs(
    logs: Data,
    *,
    store: str | None = None,
    articles: Data = None,
    since: Time = None,
    until: Time = None,
    address: str | None = None,
    **options: Any,
) -> Transfer:
    """Add existing logs to the serving store. Doing it twice changes nothing.

    Args:
        logs: Click logs, raw or prepared.
        store: The store's URL; by default NEWSDESK_STORE, or else `sqlite:///newsdesk.db`.
        articles, since, until, address, **options: See the docstring of `pipelines.rec`.
    """
    from serve import importing
    from serve.store.database import Database

    source = open_log(logs, reading_of(options, articles=articles, since=since, until=until))
    database = Database(store_url(store))
    with runner_for([source], address) as runner:
        return Transfer(**importing.import_logs(database, Logs.read([source], runner)))


def export(
    out: Place,
    *,
    store: str | None = None,
    since: Time = None,
    until: Time = None,
    timezone: str = "UTC",
    format: Literal["parquet", "mind"] = "parquet",
) -> Transfer:
    """Write the serving store as logs that `train` reads.

    Args:
        out: The folder to write.
        store: The store's URL; by default NEWSDESK_STORE, or else `sqlite:///newsdesk.db`.
        since: Earlier impressions are left out of the log. The week before is kept beside it,
            so that `evaluate` knows what the server knew.
        until: Impressions from this time on are left out.
        timezone: The zone of `since` and `until`, if they name none.
        format: `parquet` has every field. `mind` is MIND's TSV, which has no place for contexts,
            the times of clicks, dismissals or dates of arrival.
    """
    from serve import exporting
    from serve.store.database import Database

    times = period(Reading(timezone=timezone, since=since, until=until))
    database = Database(store_url(store), create=False)
    return Transfer(**exporting.export_logs(database, out, *times, format))


def retrain(
    *,
    store: str | None = None,
    url: str | None = None,
    every: str | timedelta | None = None,
    share: float = 0.2,
    days: float = 7,
    scratch: Place | None = None,
    config: Config = None,
    address: str | None = None,
    **options: Any,
) -> Retraining:
    """Continue the serving model on the store's new events, and deploy, test or decline it.

    Args:
        store: The store's URL; by default NEWSDESK_STORE, or else `sqlite:///newsdesk.db`.
        url: The server; by default NEWSDESK_URL, or else `http://127.0.0.1:8000`.
        every: A period such as `24h`. With one, it goes on until it is interrupted.
        share: The share of the readers on whom a candidate is tested, if the logs leave doubt.
        days: It learns from no older events than these.
        scratch: A folder or URI for the files of a round, which every machine must reach.
        config, address: See the docstring of `pipelines.rec`.
        **options: The settings of training, such as `epochs=2`.
    """
    from pipelines.stages.rec.retrain import Retrainer
    from serve.client import Client
    from serve.store.database import Database

    if not (0 < share < 1 and 0 < days < 1e4):
        raise InputError("--share must be between 0 and 1, and --days above 0.")
    seconds = None if every is None else seconds_in(every)
    database, client = Database(store_url(store), create=False), Client(server_url(url))
    retrainer = Retrainer(database, client, share, days, collect(config, options), scratch, address)
    return Retraining(**retrainer.run()) if seconds is None else retrainer.repeat(seconds)
