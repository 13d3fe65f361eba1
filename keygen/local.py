"""Training in this process, for notebooks and for machines without Ray."""

from functools import partial
from typing import Any

import pyarrow as pa

from keygen import splits
from keygen.corpus import LABELLED, open_corpus_tables, read_corpus
from keygen.generator import KeywordGenerator
from keygen.recipe import Recipe
from keygen.task import KeywordTask
from newsbase.batching import Shard
from newsbase.location import Place
from newsbase.reading import USUAL, Reading
from newsbase.tables import pieces
from newsbase.training import Loop, best_device


def read(corpus: Place, reading: Reading = USUAL, part: str = "train") -> pa.Table:
    """The usable rows, segmented."""
    parser = partial(read_corpus, reading=reading)
    tables = open_corpus_tables(corpus, part, LABELLED, reading)
    return pa.concat_tables(rows for piece in pieces(tables) for rows, _ in piece.parse(parser))


def train(
    corpus: Place, model: str | None = None, reading: Reading = USUAL, **values: Any
) -> KeywordGenerator:
    """Like `newsdesk keywords train`. Call `save` on the result to get a model folder."""
    recipe = Recipe.of(model, values)
    settings, rows = recipe.settings, read(corpus, reading)
    share = settings.validation_share(len(rows))
    valid, rest = splits.inside(rows, "valid", share), splits.outside(rows, "valid", share)
    sample = splits.inside(rest, "fit", settings.fit_titles / len(rows))
    generator = KeywordGenerator.start(recipe.name, settings, sample)
    if not list(generator.model.parameters()):
        return generator
    examples = generator.model.examples(splits.shuffle_keys(rest).sort_by("shuffle"))
    state = Loop(KeywordTask(generator), best_device()).run(Shard.of(examples), Shard.of(valid))
    whole = splits.inside(rows, "fit", settings.fit_titles / len(rows))
    return generator.finished(state.best["unlisted"], whole)
