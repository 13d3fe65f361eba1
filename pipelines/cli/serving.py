"""`newsdesk serve` and `deploy`, and `rec import` and `export`."""

import os
import socket
import time
from contextlib import suppress
from enum import StrEnum
from functools import partial
from typing import Annotated, Any

from typer import Argument, Option

from newsbase.errors import InputError
from newsbase.reading import USUAL, Reading
from pipelines import cluster, progress
from pipelines.cli import options as o
from pipelines.cli import show
from pipelines.cli.reading import reads_articles, reads_logs
from pipelines.cli.rec import Logs

Store = Annotated[
    str,
    Option(envvar="NEWSDESK_STORE", metavar="URL", help="sqlite:///FILE or postgresql://..."),
]
Time = Annotated[str | None, Option(metavar="TIME", help="Such as 2026-01-05T06:00:00Z.")]
DEFAULT_STORE = "sqlite:///newsdesk.db"


class Kind(StrEnum):
    rec = "rec"
    keywords = "keywords"


def _check_port(host: str, port: int) -> None:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise InputError(f"Cannot listen on {host}:{port}: {error.strerror}.") from None


@reads_articles
def serve(
    rec: Annotated[str | None, Option(metavar="MODEL", help="A recommender.")] = None,
    keywords: Annotated[str | None, Option(metavar="MODEL", help="A keyword model.")] = None,
    articles: Annotated[
        str | None, Option(metavar="FILE", help="Articles to add to the store.")
    ] = None,
    store: Store = DEFAULT_STORE,
    host: Annotated[str, Option(help="Any but loopback needs NEWSDESK_API_KEY.")] = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65535)] = 8000,
    metrics_port: Annotated[int | None, Option(min=1, max=65535, help="For Prometheus.")] = None,
    config: o.Config = None,
    assignments: o.Set = None,
    reading: Reading = USUAL,
) -> None:
    """Serve either model or both, with a console at /, until Ctrl-C."""
    from newsbase.folder import Folder
    from newsrec.times import zone
    from serve.engines import ENGINES
    from serve.guard import is_loopback
    from serve.settings import API_KEY, by_kind
    from serve.store.database import Database

    models = {kind: model for kind, model in (("rec", rec), ("keywords", keywords)) if model}
    if not models or (articles and not rec):
        raise InputError("Give --rec MODEL, --keywords MODEL or both. --articles needs --rec.")
    api_key = os.environ.get(API_KEY) or None
    if not (api_key or is_loopback(host)):
        raise InputError(f"Other machines can reach {host}, so set an API key in {API_KEY}.")
    if metrics_port and not os.environ.get("RAY_AUTH_TOKEN"):
        raise InputError("Prometheus must send Ray's token, so choose one in RAY_AUTH_TOKEN.")
    values = {"timezone": reading.timezone} | o.settings(config, assignments)
    settings = by_kind(values, list(models))
    for kind, model in models.items():
        zone(settings[kind].timezone)
        Folder(model, ENGINES[kind].form)
    _check_port(host, port)
    database = Database(store)
    with suppress(KeyboardInterrupt), cluster.session("local", _metrics_export_port=metrics_port):
        from pipelines.serving import Server

        Server(models, settings, database, articles, api_key, reading).start(host, port)
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        docs = " and ".join(f"{url}/{kind}/docs" for kind in models)
        progress.say(f"Ready. The console is at {url}/, and the API's docs at {docs}.")
        while True:  # an endless wait would miss Ctrl-C, once Ray has started its threads
            time.sleep(0.5)


def deploy(
    model: Annotated[
        str | None, Argument(metavar="[MODEL]", help="A folder that the server can read.")
    ] = None,
    rollback: Annotated[bool, Option("--rollback", help="Go back to the model before.")] = False,
    kind: Annotated[
        Kind | None, Option(help="Which to roll back. By default, the last deployed.")
    ] = None,
    url: Annotated[
        str, Option(envvar="NEWSDESK_URL", help="The server.")
    ] = "http://127.0.0.1:8000",
    as_json: o.Json = False,
) -> None:
    """Replace a running server's model, or roll it back, without failing a request."""
    from newsbase.folder import read_manifest
    from serve.client import Client

    if (model is None) != rollback:
        raise InputError("Give either MODEL or --rollback.")
    client = Client(url)
    if model is None:
        report = client.change(kind or client.last_deployed(), None)
    else:
        kinds = {"recommender model": "rec", "keyword model": "keywords"}
        found = kind or kinds.get((read_manifest(model) or {}).get("kind", ""))
        if found is None:
            raise InputError(f"{model} is not a model folder. The running model still serves.")
        report = client.change(found, model if "://" in model else os.path.abspath(model))
    o.emit(report, as_json, lambda r: show.say(f"Now serving {r['kind']} model {r['version']}."))


@reads_logs
def import_logs(
    logs: Logs,
    store: Store = DEFAULT_STORE,
    address: o.Address = None,
    as_json: o.Json = False,
    reading: Reading = USUAL,
) -> None:
    """Add existing logs to the serving store. Doing it twice changes nothing."""
    from serve import transfer
    from serve.store.database import Database

    with o.on_ray(address, logs):
        from pipelines import blocks
        from pipelines.rec.prepare import open_logs

        found = open_logs(logs, reading=reading)
        report: dict[str, Any] = transfer.import_logs(
            Database(store), found.articles, lambda: blocks.tables(found.impressions, 10_000), logs
        )
    kept = ("no_click", "only_clicks")
    report["skipped"] = {
        name: n for name, n in found.notes()["skipped"].items() if name not in kept
    }
    o.emit(report, as_json, partial(show.transferred, "Added or changed"))


def export_logs(
    out: o.Out,
    store: Store = DEFAULT_STORE,
    since: Time = None,
    until: Time = None,
    timezone: Annotated[str, Option(help="Of --since and --until, if they name none.")] = "UTC",
    as_json: o.Json = False,
) -> None:
    """Write the serving store as logs that `rec train` reads."""
    from newsrec.times import period
    from serve import transfer
    from serve.store.database import Database

    times = period(Reading(timezone=timezone, since=since, until=until))
    report = transfer.export_logs(Database(store, create=False), out, *times)
    o.emit(report, as_json, partial(show.transferred, "Wrote"))
