"""Training in this process, without Ray and without checkpoints."""

from typing import Any

from keygen.data.corpus import Corpus
from keygen.data.sources import open_corpus
from keygen.generator import KeywordGenerator
from keygen.training.job import plan
from keygen.training.recipe import Recipe
from newsbase.io.frames import Data
from newsbase.reading import DEFAULT_READING, Reading
from newsbase.runner import LocalRunner


def train(
    corpus: Data, model: str | None = None, reading: Reading = DEFAULT_READING, **settings: Any
) -> KeywordGenerator:
    """Train as `pipelines.keywords.train` does, and return the model for `.save(path)`.

    Args:
        corpus: Titles with keywords that fit in memory, as a path or a table.
        model: The model's name; by default `hybrid`.
        reading: How to read the corpus.
        **settings: The model's settings, such as `epochs=2`.
    """
    recipe = Recipe.of(model, settings)
    source, runner = open_corpus(corpus, "train", reading), LocalRunner()
    return plan(Corpus.read(source, runner), recipe, runner).run(runner)[0]
