"""Starting the applications from the command line."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace

from ray import serve

from newsbase.reading import USUAL, Reading
from pipelines import progress
from pipelines.transforms import on_ray
from serve import apps, bootstrap
from serve.settings import ServeSettings
from serve.store.database import Database


@dataclass(frozen=True)
class Server:
    models: Mapping[str, str]
    """By kind, as are the settings."""
    settings: Mapping[str, ServeSettings]
    database: Database
    articles: str | None
    api_key: str | None
    reading: Reading = USUAL

    def fill_store(self) -> None:
        for kind, model in self.models.items():
            bootstrap.add_model(self.database, kind, model, progress.say)
        if settings := self.settings.get("rec"):
            if self.articles:
                reading = replace(self.reading, timezone=settings.timezone)
                bootstrap.add_articles(self.database, self.articles, reading)
            count = bootstrap.encode_window(self.database, settings, on_ray)
            progress.say(f"{count:,} articles are from the last {settings.window_hours:g} hours.")
            if not count:
                progress.say("Only those are recommended: post some, or --set window_hours=N.")

    def start(self, host: str, port: int) -> None:
        """Returns when every application is ready."""
        self.fill_store()
        store = self.database.url.render_as_string(hide_password=False)
        targets = [serve.RunTarget(apps.console_application(self.api_key), "console", "/")]
        for kind, settings in self.settings.items():
            application = apps.application(kind, store, self.api_key, settings)
            targets.append(serve.RunTarget(application, kind, f"/{kind}"))
        logging.getLogger("ray.serve").addFilter(lambda record: record.levelno >= logging.WARNING)
        serve.start(http_options={"host": host, "port": port}, logging_config=apps.QUIET)
        serve.run_many(targets)
