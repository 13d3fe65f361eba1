"""Filling the store with what a server is started with. This runs once, not in each replica."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import pyarrow as pa

from newsbase import progress
from newsbase.errors import InputError
from newsbase.io.folder import Folder
from newsbase.io.frames import Data
from newsbase.io.location import Location, Place
from newsbase.io.times import HOUR, NEVER
from newsbase.reading import Reading
from newsbase.text.transforms import Apply, directly
from newsrec.data.readers.articles import read_articles
from newsrec.data.readers.feeds import is_feed
from newsrec.data.records import to_milliseconds
from newsrec.data.schema import ARTICLES, milliseconds
from serve.engines import ENGINES
from serve.engines.feeds import Feed
from serve.engines.rec import load_ranker
from serve.settings import ServeSettings
from serve.store import articles, models
from serve.store.database import Database
from serve.store.vectors import VectorCache


def add_model(database: Database, kind: str, model: Place, say: Callable[[str], None]) -> None:
    folder = Folder(model, ENGINES[kind].form)
    models.configure(database, kind, folder)
    if (serving := models.current(database, kind)) != folder.manifest["version"]:
        is_rejected = models.is_rejected(database, folder.manifest["version"])
        why = (
            f"since {model} was rolled back" if is_rejected else f"which was deployed after {model}"
        )
        say(
            f"Serving {kind} model {serving}, {why}. "
            f"`newsdesk deploy {model}` brings that one back."
        )


def several(sources: Data | Sequence[Data]) -> list[Data]:
    if sources is None:
        return []
    return list(sources) if isinstance(sources, list | tuple) else [sources]


def with_feeds(settings: ServeSettings, sources: Sequence[Data]) -> ServeSettings:
    """Return the settings under which the feeds among the sources are polled.

    A feed's ids are cleaned links, so the ids that pages report must be cleaned too.
    """
    # A replica works in another folder, so a path is made absolute.
    feeds = tuple(
        str(f) if "://" in str(f) else Location.of(f).path for f in filter(is_feed, sources)
    )
    return settings.model_copy(update={"feeds": feeds, "clean_urls": True}) if feeds else settings


def add_sources(
    database: Database, sources: Sequence[Data], reading: Reading, settings: ServeSettings
) -> pa.Table:
    """Store the articles of tables and of the settings' feeds, and return them all."""
    reading = replace(reading, timezone=settings.timezone, clean_urls=settings.clean_urls)
    tables = [add_articles(database, each, reading) for each in sources if not is_feed(each)]
    for source in settings.feeds:
        try:
            tables.append(Feed(source, database, settings).poll())
        except InputError as error:
            if not (tables or models.current(database, "rec")) and source == settings.feeds[-1]:
                raise
            progress.say(f"{error} It will be tried again every {settings.feed_seconds:g} s.")
    return pa.concat_tables([ARTICLES.empty_table(), *tables])


def add_articles(database: Database, file: Data, reading: Reading) -> pa.Table:
    """Store a table of articles. Those without a publication time count as new at every start."""
    table, now = read_articles(file, reading), to_milliseconds(None)
    # No feed gives these two, so the last one that is taken out of a file must go too.
    given = [{"expires": None, "attributes": None} | each for each in articles.given_by(table)]
    articles.put(database, given, [now] * len(table), posted=False, renew=True)
    published = milliseconds(table["published"])
    if count := ((published > now) & (published != NEVER)).sum():
        progress.say(
            f"{count:,} articles are dated in the future, and stay hidden until then. If their "
            "times name no zone, give theirs with --timezone."
        )
    return table


def encode_window(database: Database, settings: ServeSettings, apply: Apply = directly) -> int:
    """Cache the vectors of the window, and return how many articles it holds."""
    horizon = to_milliseconds(None) - round(settings.window_hours * HOUR)
    if not (tables := list(map(articles.as_table, articles.added_since(database, horizon)))):
        return 0
    with models.downloaded(database, str(models.current(database, "rec"))) as folder:
        cache = VectorCache(database, load_ranker(folder, settings))
    cache.get(pa.concat_tables(tables), apply)
    return sum(map(len, tables))
