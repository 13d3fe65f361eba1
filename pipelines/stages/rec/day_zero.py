"""Saving a model that is made from articles alone."""

from typing import Any

from newsbase.io.frames import Data
from newsbase.io.location import Place
from newsbase.reading import Reading
from newsbase.runner import LocalRunner
from newsrec.data.readers.articles import read_articles
from newsrec.training.day_zero import from_articles
from newsrec.training.recipe import Recipe


def train_on_articles(
    recipe: Recipe, articles: Data, reading: Reading, out: Place
) -> dict[str, Any]:
    ranker, report = from_articles(recipe, read_articles(articles, reading), LocalRunner().apply)
    return {"model": ranker.name, "version": ranker.save(out, report), **report}
