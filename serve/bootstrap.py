"""Filling the store with what a server is started with. This runs once, not in each replica."""

from collections.abc import Callable

import pyarrow as pa

from newsbase import progress
from newsbase.io.folder import Folder
from newsbase.io.frames import Data, as_input
from newsbase.io.location import Place
from newsbase.reading import Reading
from newsbase.text.transforms import Apply, directly
from newsrec.data.readers.articles import read_articles
from newsrec.data.records import to_milliseconds
from newsrec.data.schema import HOUR, NEVER, milliseconds
from serve.engines import ENGINES
from serve.engines.rec import load_recommender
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


def add_articles(database: Database, file: Data, reading: Reading) -> None:
    """Store a table of articles. Those without a publication time count as new at every start."""
    table, now = read_articles(as_input(file, "articles"), reading), to_milliseconds(None)
    articles.put(database, articles.given_by(table), [now] * len(table), posted=False, renew=True)
    published = milliseconds(table["published"])
    if count := ((published > now) & (published != NEVER)).sum():
        progress.say(
            f"{count:,} articles are dated in the future, and stay hidden until then. If their "
            "times name no zone, give theirs with --timezone."
        )


def encode_window(database: Database, settings: ServeSettings, apply: Apply = directly) -> int:
    """Cache the vectors of the window, and return how many articles it holds."""
    horizon = to_milliseconds(None) - round(settings.window_hours * HOUR)
    if not (tables := list(map(articles.as_table, articles.added_since(database, horizon)))):
        return 0
    with models.downloaded(database, str(models.current(database, "rec"))) as folder:
        cache = VectorCache(database, load_recommender(folder, settings))
    cache.get(pa.concat_tables(tables), apply)
    return sum(map(len, tables))
