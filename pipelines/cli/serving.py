"""`newsdesk serve` and `deploy`, and `rec import` and `export`."""

import time
from contextlib import suppress
from enum import StrEnum
from functools import partial
from typing import Annotated

from typer import Argument, Option

from newsbase import progress
from newsbase.reading import DEFAULT_READING, Reading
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
    reading: Reading = DEFAULT_READING,
) -> None:
    """Serve either model or both, with a console at /, until Ctrl-C."""
    from pipelines.common import serve

    server = serve(
        rec=rec,
        keywords=keywords,
        articles=articles,
        store=store,
        host=host,
        port=port,
        metrics_port=metrics_port,
        config=o.settings(config, assignments),
        reading=reading,
    )
    with suppress(KeyboardInterrupt), server as url:
        models = {"rec": rec, "keywords": keywords}
        docs = " and ".join(f"{url}/{kind}/docs" for kind, model in models.items() if model)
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
    from pipelines.common import deploy

    result = deploy(model, rollback=rollback, kind=kind and kind.value, url=url)
    o.emit(result.to_dict(), as_json, show.deployment)


@reads_logs
def import_logs(
    logs: Logs,
    store: Store = DEFAULT_STORE,
    address: o.Address = None,
    as_json: o.Json = False,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Add existing logs to the serving store. Doing it twice changes nothing."""
    from pipelines import rec

    result = rec.import_logs(logs, store=store, address=address, reading=reading)
    o.emit(result.to_dict(), as_json, partial(show.transferred, "Added or changed"))


def export_logs(
    out: o.Out,
    store: Store = DEFAULT_STORE,
    since: Time = None,
    until: Time = None,
    timezone: Annotated[str, Option(help="Of --since and --until, if they name none.")] = "UTC",
    as_json: o.Json = False,
) -> None:
    """Write the serving store as logs that `rec train` reads."""
    from pipelines import rec

    result = rec.export(out, store=store, since=since, until=until, timezone=timezone)
    o.emit(result.to_dict(), as_json, partial(show.transferred, "Wrote"))
