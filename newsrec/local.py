"""Training in this process, without Ray and without checkpoints."""

from typing import Any

from newsbase.io.frames import Data
from newsbase.io.location import Place
from newsbase.reading import DEFAULT_READING, Reading
from newsbase.runner import LocalRunner
from newsrec.data.sources import open_log
from newsrec.ranker import Ranker
from newsrec.training.job import plan
from newsrec.training.recipe import Recipe
from newsrec.training.split import Split


def train(
    logs: Data,
    model: str | None = None,
    previous: Place | None = None,
    reading: Reading = DEFAULT_READING,
    **settings: Any,
) -> Ranker:
    """Train as `pipelines.rec.train` does, and return the model for `.save(path)`.

    Args:
        logs: Click logs that fit in memory, as a path or a table.
        model: The model's name; by default `tanr-live`.
        previous: A model folder to continue from.
        reading: How to read the logs, and where their articles are.
        **settings: The model's settings, such as `epochs=2`.
    """
    recipe = Recipe.of(model, settings, previous)
    source, runner = open_log(logs, reading), LocalRunner()
    split = Split.read([source], [], recipe.settings.valid_share, runner)
    return plan(split, recipe, runner).run(runner)[0]
