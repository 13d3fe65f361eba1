"""Training recommenders: one, a sweep of settings, or several to compare."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from newsbase.errors import InputError
from newsbase.io.folder import check_target
from newsbase.io.frames import Data
from newsbase.io.location import Location, Place
from newsbase.reading import Reading
from newsbase.settings import collect, for_each_model
from newsrec import formats
from newsrec.data.logs import Logs
from newsrec.data.readers.articles import read_articles
from newsrec.data.sources import LogSource, open_log
from newsrec.training.split import Split
from pipelines.arguments import (
    Config,
    Time,
    at_least,
    reading_and_settings,
)
from pipelines.experiments.space import Search, default_space
from pipelines.results.common import Sweep
from pipelines.results.rec import (
    Comparison,
    RecTraining,
)
from pipelines.runtime.choice import on_ray, runner_for

if TYPE_CHECKING:
    pass

SEARCHED = {"topic_weight": {"uniform": [0, 1]}, "negatives": [2, 4, 8, 16]}
"""What `tune` searches by default, besides the learning rate."""
SEARCHED_IN_TANR_LIVE = {
    "negatives": [8, 16, 32, 64],
    "hidden_size": [32, 64, 128],
    "prior": {"log": [10, 300]},
}


def _check_no_shared_events(reading: Reading) -> None:
    if reading.path("clicks") is not None or reading.path("views") is not None:
        raise InputError(
            "--clicks and --views are for one log. With several, give each a folder that holds "
            "impressions.*, and clicks.* or views.*."
        )


def _open(
    logs: Data | Sequence[Data], valid: Data, reading: Reading
) -> tuple[list[LogSource], list[LogSource]]:
    """Return the training logs, and the validation log in a list of its own if there is one."""
    several = logs if isinstance(logs, list | tuple) else [logs]
    if not several:
        raise InputError("Give at least one log.")
    if len(several) > 1 or valid is not None:
        _check_no_shared_events(reading)
    held_out = [] if valid is None else [open_log(valid, reading)]
    return [open_log(each, reading) for each in several], held_out


def train(
    logs: Data | Sequence[Data] = None,
    *,
    out: Place,
    model: str | None = None,
    articles: Data = None,
    since: Time = None,
    until: Time = None,
    valid: Data = None,
    previous: Place | None = None,
    refit: bool = False,
    workers: int | None = None,
    config: Config = None,
    address: str | None = None,
    **options: Any,
) -> RecTraining:
    """Train a recommender and save it. After an interruption, the same call resumes.

    Args:
        logs: Click logs, raw or prepared, or a list of them. Without any, the model is made from
            `articles` alone.
        out: The model folder to write.
        model: The model's name; by default `tanr-live`.
        valid: Logs to validate on, instead of the latest 10%.
        previous: A model folder to continue from, as `--from` names.
        refit: Whether to end with a pass over the validation period.
        workers: The number of training workers. More than one always run on Ray.
        articles, since, until, config, address: See the docstring of `pipelines.rec`.
        **options: The model's settings, such as `epochs=2`, and the fields of `Reading`.

    Example:
        trained = rec.train(clicks, articles=articles, out="model", epochs=2)
        print(trained.validation.auc)
    """
    from newsrec.training.job import plan
    from newsrec.training.recipe import Recipe
    from pipelines.stages.rec.day_zero import train_on_articles
    from pipelines.stages.train import train

    at_least(1, workers=workers)
    reading, settings = reading_and_settings(options, articles=articles, since=since, until=until)
    recipe = Recipe.of(model, collect(config, settings), previous)
    check_target(out, formats.MODEL)
    if logs is None:
        if (articles := reading.path("articles")) is None or valid is not None:
            raise InputError("Give logs to train on, or only --articles if there are none yet.")
        return RecTraining(**train_on_articles(recipe, read_articles(articles, reading), out))
    sources, held_out = _open(logs, valid, reading)
    with runner_for(sources + held_out, address, workers) as runner:
        split = Split.read(sources, held_out, recipe.settings.valid_share, runner)
        return RecTraining(**train(plan(split, recipe, runner, refit), runner, Location.of(out)))


def tune(
    logs: Data | Sequence[Data],
    *,
    out: Place,
    model: str | None = None,
    articles: Data = None,
    since: Time = None,
    until: Time = None,
    valid: Data = None,
    space: Config = None,
    search: str = "optuna",
    trials: int = 12,
    asha: bool = True,
    workers: int = 1,
    config: Config = None,
    address: str | None = None,
    **options: Any,
) -> Sweep:
    """Search for the settings that do best on validation, on Ray. The same call resumes.

    Args:
        logs: Click logs, raw or prepared, or a list of them.
        out: The folder for the winner, `best`, and the report.
        model: The model's name; by default `tanr-live`.
        valid: Logs to validate on, instead of the latest 10%.
        space: What to search, as a YAML file or a mapping. By default λ, K and the learning rate.
        search: `optuna`, `random` or `grid`.
        trials: The number of trials. A grid ignores it, and tries every combination.
        asha: Whether to stop poor trials early.
        workers: The number of training workers of each trial.
        articles, since, until, config, address: See the docstring of `pipelines.rec`.
        **options: The settings that are not searched, and the fields of `Reading`.
    """
    from newsrec.training.job import objective_of, plan, warm_cache
    from newsrec.training.recipe import Recipe
    from pipelines.experiments.sweep import Subject, sweep

    at_least(1, workers=workers, trials=trials)
    reading, settings = reading_and_settings(options, articles=articles, since=since, until=until)
    recipe = Recipe.of(model, fixed := collect(config, settings))
    if space is None:
        more = SEARCHED_IN_TANR_LIVE if recipe.name == "tanr-live" else {}
        space = default_space(recipe.settings, SEARCHED | more, fixed)
    searched = Search.of(recipe.settings, space, search, trials, asha)
    check_target(Location.of(out) / "best", formats.MODEL)
    sources, held_out = _open(logs, valid, reading)
    with on_ray(sources + held_out, address, workers, sweep=True) as runner:
        split = Split.read(sources, held_out, recipe.settings.valid_share, runner)
        warm_cache([recipe], runner, split.logs)
        subject = Subject(
            recipe,
            partial(plan, split),
            objective_of(recipe),
            formats.MODEL,
            split.identity,
            split.logs.generated,
        )
        return Sweep(**sweep(subject, searched, runner, Location.of(out)))


def compare(
    train: Data,
    test: Data,
    *,
    out: Place,
    models: str | Sequence[str] | None = None,
    articles: Data = None,
    since: Time = None,
    until: Time = None,
    valid: Data = None,
    seeds: int = 3,
    ablations: bool = True,
    workers: int = 1,
    config: Config = None,
    address: str | None = None,
    **options: Any,
) -> Comparison:
    """Train and test several models over several seeds, on Ray. The same call resumes.

    Args:
        train: The logs to train on.
        test: The logs to test on.
        out: The folder for the models and the report.
        models: Their names; by default all.
        valid: Logs to validate on, instead of the latest 10%.
        seeds: The number of runs of each model.
        ablations: Whether to vary the attention and λ of `tanr`, if it is among the models.
        workers: The number of training workers of each run.
        articles, since, until, config, address: See the docstring of `pipelines.rec`.
        **options: Settings, each for the models that have it, and the fields of `Reading`.
    """
    from newsrec.models import MODELS
    from newsrec.training.recipe import Recipe
    from pipelines.experiments.rec_comparison import compare

    at_least(1, workers=workers, seeds=seeds)
    reading, settings = reading_and_settings(options, articles=articles, since=since, until=until)
    values = for_each_model(MODELS, models, collect(config, settings))
    if not models and values["tanr-plm"].get("encoder") == "words":  # it has nothing to fine-tune
        del values["tanr-plm"]
    recipes = [Recipe.of(name, own) for name, own in values.items()]
    _check_no_shared_events(reading)
    sources, held_out = _open(train, valid, reading)
    tests = [open_log(test, reading, with_earlier=True)]
    with on_ray(sources + held_out + tests, address, workers) as runner:
        split = Split.read(sources, held_out, recipes[0].settings.valid_share, runner)
        logs, folder = Logs.read(tests, runner), Location.of(out)
        return Comparison(**compare(split, logs, recipes, seeds, ablations, runner, folder))
