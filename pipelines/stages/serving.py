"""Filling the store and starting the applications on Ray Serve."""

import logging
import os
import socket
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import pyarrow as pa
import ray
from ray import serve

from newsbase import progress
from newsbase.errors import InputError
from newsbase.io.folder import Folder
from newsbase.io.frames import Data
from newsbase.io.location import Place
from newsbase.io.times import zone
from newsbase.reading import DEFAULT_READING, Reading
from newsrec.training.recipe import Recipe
from pipelines.runtime import ingress
from pipelines.runtime.ray_private import metrics_options
from pipelines.runtime.runner import RayRunner
from pipelines.runtime.session import session
from pipelines.stages.rec.day_zero import train_on_articles
from serve import apps, bootstrap
from serve.access import Access, is_public
from serve.demo_traffic import add_traffic
from serve.engines import ENGINES
from serve.local_token import token_file
from serve.settings import API_KEY, ServeSettings, is_loopback
from serve.store import models
from serve.store.database import Database


def _check_port(host: str, port: int) -> None:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}:{port}: {error.args[-1]}.") from None


def _introduce(access: Access, url: str) -> None:
    if access.admin_key and not os.environ.get(API_KEY):
        progress.say(f"{API_KEY} is not set, so the admin key is the text in {token_file()}.")
    if access.site_key:
        progress.say(
            f"The site key is {access.site_key}. For a page, under this server's public address:\n"
            f'  <script src="{url}/newsdesk.js" async></script>\n  <newsdesk-list></newsdesk-list>'
        )


@dataclass(frozen=True)
class Server:
    models: Mapping[str, Place | None]
    """The model folders by kind: `rec`, `keywords` or both. `rec` may have none."""
    settings: Mapping[str, ServeSettings]
    """The settings of each kind's application."""
    store: str
    articles: Sequence[Data] = ()
    """Tables and feeds."""
    reading: Reading = DEFAULT_READING
    encoder: str | None = None
    """The sentence encoder of a recommender that is made from the articles."""
    sites: Sequence[str] = ()
    """The origins whose pages may use the script."""
    demo_site: bool = False
    demo_traffic: bool = False

    def _check(self, host: str, port: int, metrics_port: int | None) -> None:
        if not self.models:
            raise InputError("Give --rec MODEL, --articles FILE or --keywords MODEL.")
        if (self.sites or self.demo_site or self.demo_traffic) and "rec" not in self.models:
            raise InputError("A site needs a recommender. Give --rec MODEL or --articles FILE.")
        if not (os.environ.get(API_KEY) or is_loopback(host) or is_public(self.sites)):
            raise InputError(f"Other machines can reach {host}, so set an API key in {API_KEY}.")
        if metrics_port and not os.environ.get("RAY_AUTH_TOKEN"):
            raise InputError("Prometheus must send Ray's token, so choose one in RAY_AUTH_TOKEN.")
        for kind, model in self.models.items():
            zone(self.settings[kind].timezone)
            if model:
                Folder(model, ENGINES[kind].form)
        _check_port(host, port)

    def _fill(self, database: Database) -> None:
        if settings := self.settings.get("rec"):
            articles = bootstrap.add_sources(database, self.articles, self.reading, settings)
        for kind, model in self.models.items():
            if model:
                bootstrap.add_model(database, kind, model, progress.say)
            elif serving := models.current(database, kind):
                progress.say(f"Serving the store's recommender, version {serving}.")
            else:
                self._add_first_model(database, articles)

    def _add_first_model(self, database: Database, articles: pa.Table) -> None:
        if not len(articles):
            raise InputError("The feed has no articles yet, so no model can be made. Give --rec.")
        progress.say("Making a recommender from the articles. It will use events as they arrive.")
        recipe = Recipe.of(None, {"encoder": self.encoder} if self.encoder else {})
        with tempfile.TemporaryDirectory() as folder:
            train_on_articles(recipe, articles, folder)
            bootstrap.add_model(database, "rec", folder, progress.say)

    def _start(self, database: Database, access: Access, host: str, port: int) -> None:
        if settings := self.settings.get("rec"):
            count = bootstrap.encode_window(database, settings, RayRunner().apply)
            progress.say(f"{count:,} articles are from the last {settings.window_hours:g} hours.")
            if not count:
                progress.say("Only those are recommended: post some, or --set window_hours=N.")
        store = database.url.render_as_string(hide_password=False)
        console = apps.console_application(access, store if self.demo_site else None)
        targets = [serve.RunTarget(console, "console", "/")]
        for kind, settings in self.settings.items():
            application = apps.application(kind, store, access, settings)
            targets.append(serve.RunTarget(application, kind, f"/{kind}"))
        logging.getLogger("ray.serve").addFilter(lambda record: record.levelno >= logging.WARNING)
        serve.start(http_options={"host": host, "port": port}, logging_config=apps.QUIET)
        serve.run_many(targets)

    @contextmanager
    def running(self, host: str, port: int, metrics_port: int | None = None) -> Iterator[str]:
        """Serve for the length of the block. It yields the URL once every application is ready."""
        self._check(host, port, metrics_port)
        ray_stays = ray.is_initialized()
        if ray_stays and serve.status().proxies:
            raise InputError("Ray Serve is running already. Add serve.yaml's applications to it.")
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        own = (
            [url, f"http://localhost:{port}", f"http://127.0.0.1:{port}"] if self.demo_site else []
        )
        access = Access.of(database := Database(self.store), [*self.sites, *own])
        self._fill(database)
        if self.demo_traffic:
            add_traffic(database, self.settings["rec"])
        with ExitStack() as stack:
            # A Ray that is running has its own environment, which decides on the ingress.
            inner, options = (
                (host, {}) if ray_stays else stack.enter_context(ingress.configured(host))
            )
            stack.enter_context(session("local", **options, **metrics_options(metrics_port)))
            stack.callback(
                ingress.drain if ingress.has_haproxy() and not ray_stays else serve.shutdown
            )
            self._start(database, access, inner, port)
            _introduce(access, url)
            yield url
