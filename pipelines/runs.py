"""Many training runs, in parallel, each remembered so that a comparison resumes."""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from newsbase.folder import digest
from newsbase.location import Location
from pipelines import progress
from pipelines.execution import Execution

R = TypeVar("R", bound=Any)
"""A recipe of either family."""


def seeded(recipe: R, seeds: int) -> list[R]:
    numbers = range(recipe.settings.seed, recipe.settings.seed + seeds)
    return [
        replace(recipe, settings=recipe.settings.model_copy(update={"seed": n})) for n in numbers
    ]


def run_all(
    recipes: Sequence[R],
    train: Callable[[R, Location, Execution], dict[str, Any]],
    test: Callable[[Location], dict[str, Any]],
    data: object,
    folder: Location,
    workers: int | None,
) -> Callable[[R], dict[str, Any]]:
    """Returns a look-up of each recipe's result. `data` identifies the training and test data."""

    def name(recipe: R) -> str:
        identity = json.dumps([recipe.settings.model_dump(), data, workers or 1])
        return f"{recipe.name}-{recipe.settings.seed}-{digest(identity)[:8]}"

    def saved(recipe: R) -> Location:
        return folder / "runs" / f"{name(recipe)}.json"

    distinct = {name(recipe): recipe for recipe in recipes}.values()
    left = [recipe for recipe in distinct if not saved(recipe).is_file()]
    execution, done = Execution.shared(workers, len(left)), len(distinct) - len(left)
    progress.say(
        f"{len(distinct)} runs, {execution.concurrent} at a time; {done} are done already."
    )

    def run(recipe: R) -> None:
        model, started = folder / "models" / name(recipe), time.perf_counter()
        result: dict[str, Any] = {"training": train(recipe, model, execution), "folder": str(model)}
        result |= {"seconds": time.perf_counter() - started, "test": test(model)}
        saved(recipe).write(json.dumps(result).encode())

    for number, (recipe, _) in enumerate(execution.map(run, left), done + 1):
        progress.say(f"{number}/{len(distinct)}: {name(recipe)}")
    return lambda recipe: json.loads(saved(recipe).read())
