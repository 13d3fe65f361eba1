"""Training in this process, without Ray and without checkpoints."""

from typing import Any

from keygen.data.corpus import Corpus
from keygen.generator import KeywordGenerator
from keygen.training.job import plan
from keygen.training.recipe import open_with_recipe
from newsbase.io.frames import Data
from newsbase.io.location import Place
from newsbase.reading import DEFAULT_READING, Reading
from newsbase.runner import LocalRunner


def train(
    corpus: Data,
    model: str | None = None,
    reading: Reading = DEFAULT_READING,
    *,
    taxonomy: Data = None,
    previous: Place | None = None,
    **settings: Any,
) -> KeywordGenerator:
    """Train as `pipelines.keywords.train` does, and return the model for `.save(path)`.

    Args:
        corpus: Titles that fit in memory, with or without keywords, as a path or a table.
        model: The model's name. By default it follows from what is given.
        reading: How to read the corpus and the taxonomy.
        taxonomy: The only tags to give, as a path or a table.
        previous: A model folder to continue from.
        **settings: The model's settings, such as `epochs=2`.
    """
    source, recipe = open_with_recipe(corpus, reading, model, settings, taxonomy, previous)
    runner = LocalRunner()
    return plan(Corpus.read(source, runner), recipe, runner).run(runner)[0]
