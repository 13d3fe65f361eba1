"""Saving a model that is made from articles alone."""

from typing import Any

import pyarrow as pa

from newsbase.io.location import Place
from newsbase.runner import LocalRunner
from newsrec.training.day_zero import from_articles
from newsrec.training.recipe import Recipe


def train_on_articles(recipe: Recipe, articles: pa.Table, out: Place) -> dict[str, Any]:
    ranker, report = from_articles(recipe, articles, LocalRunner().apply)
    return {"model": ranker.name, "version": ranker.save(out, report), **report}
