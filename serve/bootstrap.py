"""Filling the store with what a server is started with. This runs once, not in each replica."""

from collections.abc import Callable

import pyarrow as pa

from newsbase.folder import Folder
from newsbase.location import Place
from newsbase.reading import Reading
from newsbase.text import Runner, in_process
from newsrec.articles import to_milliseconds
from newsrec.live import HOUR
from newsrec.readers.articles import read_articles
from newsrec.schema import milliseconds
from serve.engines import ENGINES, load_recommender
from serve.settings import ServeSettings
from serve.store import articles, models
from serve.store.database import Database
from serve.store.vectors import VectorCache
from serve.transfer import refuse_future


def add_model(database: Database, kind: str, model: Place, say: Callable[[str], None]) -> None:
    folder = Folder(model, ENGINES[kind].form)
    models.configure(database, kind, folder)
    if (serving := models.current(database, kind)) != folder.manifest["version"]:
        say(
            f"Serving {kind} model {serving}, which was deployed after {model}. "
            f"`newsdesk deploy {model}` brings that one back."
        )


def add_articles(database: Database, file: Place, reading: Reading) -> None:
    """Those without a publication time count as new at every start."""
    table = read_articles(file, reading)
    refuse_future(milliseconds(table["published"]), file)
    articles.put(database, table, [to_milliseconds(None)] * len(table), posted=False, renew=True)


def encode_window(database: Database, settings: ServeSettings, run: Runner = in_process) -> int:
    """Cache the vectors of the live window, and return how many articles it holds."""
    horizon = to_milliseconds(None) - round(settings.window_hours * HOUR)
    if not (tables := list(articles.added_since(database, horizon))):
        return 0
    with models.downloaded(database, str(models.current(database, "rec"))) as folder:
        cache = VectorCache(database, load_recommender(folder, settings))
    cache.get(pa.concat_tables(tables), run)
    return sum(map(len, tables))
