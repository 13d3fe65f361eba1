"""The models that a server can be told to deploy."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from newsbase.io.location import Place
from newsbase.text.transforms import directly
from newsrec.data.records import articles_table
from newsrec.training.day_zero import from_articles
from newsrec.training.recipe import Recipe
from serve.settings import IN_STORE, POPULAR
from serve.store import models
from serve.store.database import Database


@contextmanager
def opened(database: Database, model: str) -> Iterator[Place]:
    """Yield the folder of a path or URI, of `store:VERSION`, or of `popular`."""
    if model.startswith(IN_STORE):
        with models.downloaded(database, model.removeprefix(IN_STORE)) as folder:
            yield folder
    elif model == POPULAR:
        with tempfile.TemporaryDirectory() as fresh:
            any_article = articles_table([{"id": "-", "title": "-"}])
            from_articles(Recipe.of(POPULAR, {}), any_article, directly)[0].save(fresh)
            yield fresh
    else:
        yield model
