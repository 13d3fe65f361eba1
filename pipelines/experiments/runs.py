"""Many training runs in parallel. Each result is saved, so that a comparison resumes."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import ray

from newsbase import progress
from newsbase.io.location import Location
from newsbase.runner import Runner
from newsbase.training.job import Job
from pipelines.runtime.blocks import users_errors
from pipelines.runtime.runner import RayRunner
from pipelines.runtime.session import session
from pipelines.stages.train import run_name, train

R = TypeVar("R", bound=Any)
"""A recipe of either family."""


def changed(recipe: R, values: dict[str, Any]) -> R:
    """Return the recipe with some of its settings replaced."""
    return recipe.of(recipe.name, recipe.settings.model_dump() | values)


def seeded(recipe: R, seeds: int) -> list[R]:
    return [changed(recipe, {"seed": recipe.settings.seed + n}) for n in range(seeds)]


def _in_parallel(run: Callable[[str], None], names: Sequence[str], at_once: int) -> Iterator[str]:
    """Call `run` on each name in a Ray task, and yield the names as they finish."""

    @ray.remote(num_cpus=0)  # it only directs other tasks
    def direct(run: Any, name: str) -> None:
        with session():
            run(name)

    waiting, shared = list(names), ray.put(run)
    running: dict[Any, str] = {}
    try:
        while waiting or running:
            while waiting and len(running) < at_once:
                name = waiting.pop(0)
                running[direct.remote(shared, name)] = name
            (done,), _ = ray.wait(list(running))
            with users_errors():
                ray.get(done)
            yield running.pop(done)
    finally:
        for task in running:
            ray.cancel(task, force=True)


def run_all(
    recipes: Sequence[R],
    plan: Callable[[R, Runner], Job[Any]],
    test: Callable[[Location, Runner], dict[str, Any]],
    data: object,
    runner: RayRunner,
    folder: Location,
) -> Callable[[R], dict[str, Any]]:
    """Train and test the recipes that are not done yet, and return a look-up of their results.

    `data` is JSON that identifies the training and test data.
    """

    def name_of(recipe: R) -> str:
        identity = run_name(recipe.settings.model_dump(), data, runner.workers or 1)
        return f"{recipe.name}-{recipe.settings.seed}-{identity[:8]}"

    def saved(name: str) -> Location:
        return folder / "runs" / f"{name}.json"

    distinct = {name_of(recipe): recipe for recipe in recipes}
    left = [name for name in distinct if not saved(name).is_file()]
    runs_per_gpu = min(recipe.settings.runs_per_gpu for recipe in recipes)
    each, done = runner.for_many(len(left), runs_per_gpu), len(distinct) - len(left)
    progress.say(f"{len(distinct)} runs, {each.concurrent} at a time; {done} are done already.")

    def run(name: str) -> None:
        model, started = folder / "models" / name, time.perf_counter()
        training = train(plan(distinct[name], each), each, model)
        seconds = time.perf_counter() - started
        result = {"training": training, "folder": str(model), "seconds": seconds}
        saved(name).write(json.dumps(result | {"test": test(model, each)}).encode())

    for number, finished in enumerate(_in_parallel(run, left, each.concurrent), done + 1):
        progress.say(f"{number}/{len(distinct)}: {finished}")
    return lambda recipe: json.loads(saved(name_of(recipe)).read())
