"""The commands that cover both model families, as functions. `rec` and `keywords` export them."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from keygen import formats as keyword_formats
from newsbase.errors import InputError
from newsbase.io.folder import read_manifest
from newsbase.io.frames import Data
from newsbase.io.location import Location, Place
from newsbase.settings import collect
from newsrec import formats as rec_formats
from pipelines.arguments import Config, reading_and_settings, reading_of
from pipelines.results.common import Check, Deployment
from serve.settings import POPULAR, STORE, by_kind

if TYPE_CHECKING:
    from pipelines.stages.demo import Demo


def store_url(store: str | None) -> str:
    return store or os.environ.get(STORE) or "sqlite:///newsdesk.db"


def server_url(url: str | None) -> str:
    return url or os.environ.get("NEWSDESK_URL") or "http://127.0.0.1:8000"


def check(data: Data, **options: Any) -> Check:
    """Read all of an input, without Ray, and say how it is understood and what is wrong with it.

    Args:
        data: Logs, articles or a corpus, as a path or a table, or a model folder.
        **options: The fields of `Reading`, such as `articles` and `columns`.
    """
    from pipelines.stages.check import check

    return Check(**check(data, reading_of(options)))


def serve(
    *,
    rec: Place | None = None,
    keywords: Place | None = None,
    articles: Data | Sequence[Data] = None,
    site: str | Sequence[str] = (),
    demo_site: bool = False,
    demo_traffic: bool = False,
    store: str | None = None,
    host: str = "127.0.0.1",
    port: int = 8000,
    metrics_port: int | None = None,
    config: Config = None,
    **options: Any,
) -> AbstractContextManager[str]:
    """Serve either model or both for the length of a `with` block, which is given the URL.

    Args:
        rec: A recommender's folder. Without one, `articles` are served by the store's recommender,
            or else by one that is made from them, with the setting `encoder`.
        keywords: A keyword model's folder.
        articles: Articles to add to the store, as a path, a table or a feed, or a list of them.
            Feeds are polled.
        site: The origin, or the origins, of the pages that use the script.
        demo_site: Whether to serve a small news site at /demo/, which shows the store's articles.
        demo_traffic: Whether to fill the store with a day of generated traffic. It must have no
            real readers.
        store: The store's URL; by default NEWSDESK_STORE, or else `sqlite:///newsdesk.db`.
        host: The address to listen on. Any but loopback needs NEWSDESK_API_KEY.
        port: The port to listen on.
        metrics_port: A port for Prometheus.
        config: Settings, as a YAML file or a mapping, with keys such as `rec.max_replicas`.
        **options: Settings of both applications, and the fields of `Reading`.

    Example:
        with rec.serve(rec="model", articles=articles) as url:
            requests.post(f"{url}/rec/recommend", json={"history": ["a1"]})
    """
    from pipelines.stages.serving import Server
    from serve.bootstrap import several, with_feeds

    reading, settings = reading_and_settings(options)
    given = {"rec": rec, "keywords": keywords}
    models: dict[str, Place | None] = {kind: model for kind, model in given.items() if model}
    values: dict[str, Any] = {"timezone": reading.timezone, "clean_urls": reading.clean_urls}
    values |= collect(config, settings)
    if sources := several(reading.path("articles") if articles is None else articles):
        models.setdefault("rec", None)
    encoder = None if rec else values.pop("encoder", None)
    each = by_kind(values, list(models))
    if sources:
        each["rec"] = with_feeds(each["rec"], sources)
    pages: dict[str, Any] = {
        "sites": several(site),
        "demo_site": demo_site,
        "demo_traffic": demo_traffic,
    }
    server = Server(models, each, store_url(store), sources, reading, encoder, **pages)
    return server.running(host, port, metrics_port)


def deploy(
    model: Place | None = None,
    *,
    share: float | None = None,
    promote: bool = False,
    rollback: bool = False,
    kind: str | None = None,
    url: str | None = None,
) -> Deployment:
    """Replace or test a running server's model, or roll it back, without failing a request.

    Args:
        model: A model folder that the server can read, or `popular` for the most read articles.
        share: The share of the readers on whom to test it, as a challenger.
        promote: Whether to end the experiment with the challenger serving everyone, instead.
        rollback: Whether to end the experiment, or else to go back to the model before, instead.
        kind: `rec` or `keywords`. By default the model's own, or the one deployed last.
        url: The server; by default NEWSDESK_URL, or else `http://127.0.0.1:8000`.
    """
    from serve.client import Client

    if (model is not None) + promote + rollback != 1:
        raise InputError("Give one of MODEL, --promote and --rollback.")
    if share is not None and not (model is not None and 0 < share < 1):
        raise InputError("--share takes a number between 0 and 1, such as 0.1, beside a MODEL.")
    client = Client(server_url(url))
    if promote:
        return Deployment(**client.promote())
    if model is None:
        return Deployment(**client.roll_back(kind or client.last_deployed()))
    if model == POPULAR and not read_manifest(model):
        return Deployment(**client.deploy("rec", POPULAR, share=share))
    kinds = {rec_formats.MODEL.kind: "rec", keyword_formats.MODEL.kind: "keywords"}
    kind = kind or kinds.get((read_manifest(model) or {}).get("kind", ""))
    if kind is None:
        raise InputError(f"{model} is not a model folder. The running model still serves.")
    path = str(model) if "://" in str(model) else Location.of(model).path
    return Deployment(**client.deploy(kind, path, share=share))


def demo(out: Place = "demo", *, address: str | None = "local") -> "Demo":
    """Prepare, train and evaluate both kinds of model on generated data, with no download.

    Args:
        out: The folder for the data and the models.
        address: The Ray to run on; by default a private one. None runs in this process.
    """
    from pipelines.stages.demo import run_demo

    return run_demo(Location.of(out), address)
