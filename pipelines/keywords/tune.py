"""A sweep over a keyword model's settings."""

from typing import Any

from keygen.generator import FORMAT
from keygen.recipe import Recipe
from keygen.task import KeywordTask
from newsbase.location import Location, Place
from pipelines.execution import Execution
from pipelines.keywords.prepare import Corpus
from pipelines.keywords.train import train
from pipelines.tuning import Search, Subject, sweep


def tune(
    corpus: Corpus, valid: Corpus | None, recipe: Recipe, search: Search, out: Place
) -> dict[str, Any]:
    def trial(changes: dict[str, Any], model: Location, execution: Execution) -> dict[str, Any]:
        changed = Recipe.of(recipe.name, recipe.settings.model_dump() | changes)
        return train(corpus, changed, model, execution, valid)

    data = [corpus.identity, valid and valid.identity]
    subject = Subject(recipe, trial, KeywordTask.objective, FORMAT, data, corpus.generated)
    return sweep(subject, search, Location.of(out))
