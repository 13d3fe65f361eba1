"""A sweep over a recommender's settings."""

from typing import Any

from newsbase.folder import Folder
from newsbase.location import Location, Place
from newsrec.ranker import FORMAT
from newsrec.recipe import Recipe
from newsrec.task import RecTask
from pipelines.execution import Execution
from pipelines.rec.train import Split, train, warm_caches
from pipelines.tuning import Search, Subject, sweep


def tune(split: Split, recipe: Recipe, search: Search, out: Place) -> dict[str, Any]:
    def trial(changes: dict[str, Any], model: Location, execution: Execution) -> dict[str, Any]:
        return train(
            split, Recipe.of(recipe.name, recipe.settings.model_dump() | changes), model, execution
        )

    warm_caches([recipe], split.logs.articles)
    subject = Subject(
        recipe, trial, RecTask.objective, FORMAT, split.identity, split.logs.generated
    )
    report = sweep(subject, search, Location.of(out))
    best = Folder(Location.of(out) / "best", FORMAT).manifest
    return report | {name: best[name] for name in ("protocol", "sampled")}
