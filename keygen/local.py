"""Training in this process, for notebooks and for machines without Ray."""

from dataclasses import replace
from typing import Any

import pyarrow as pa

from keygen import splits
from keygen.corpus import read_corpus
from keygen.generator import KeywordGenerator
from keygen.recipe import Recipe
from keygen.task import KeywordTask
from newsbase.batching import Shard
from newsbase.lines import TextFile
from newsbase.location import Location, Place
from newsbase.training import Loop, best_device


def train(corpus: Place, model: str | None = None, **values: Any) -> KeywordGenerator:
    """Like `newsdesk keywords train`. Call `save` on the result to get a model folder."""
    recipe = Recipe.of(model, values)
    settings = recipe.settings
    rows = pa.concat_tables(read_corpus(c)[0] for c in TextFile(Location.of(corpus)).chunks())
    share = settings.validation_share(len(rows))
    valid, rest = splits.inside(rows, "valid", share), splits.outside(rows, "valid", share)
    sample = splits.inside(rest, "fit", settings.fit_titles / len(rows))
    generator = KeywordGenerator.start(recipe.name, settings, sample)
    if not list(generator.model.parameters()):
        return generator
    examples = generator.model.examples(splits.shuffle_keys(rest).sort_by("shuffle"))
    state = Loop(KeywordTask(generator), best_device()).run(Shard.of(examples), Shard.of(valid))
    generator.model.cpu()
    return replace(generator, unlisted=state.best["unlisted"])
