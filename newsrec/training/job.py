"""Planning a recommender's training: its starting model, its rows and its live signals."""

from collections.abc import Sequence
from functools import partial

import pyarrow as pa

from newsbase.runner import Blocks, Runner
from newsbase.training.job import Job
from newsrec.features import EXTRACTORS
from newsrec.models import MODELS
from newsrec.ranker import Ranker
from newsrec.signals.logs import counts_at, frozen, replayed
from newsrec.training.examples import click_rows
from newsrec.training.recipe import Recipe
from newsrec.training.split import Split


def warm_cache(recipes: Sequence[Recipe], runner: Runner, *articles: pa.Table) -> None:
    """Tokenise and encode the titles once, so that parallel runs do not each do it."""
    wanted = {name: recipe.settings for recipe in recipes for name in MODELS[recipe.name].features}
    for name, settings in wanted.items():
        extractor = EXTRACTORS[name].create(settings, articles[0], runner.apply)
        for table in articles:
            extractor.extract(table, runner.apply)


def _with_signals(split: Split, ranker: Ranker, runner: Runner) -> tuple[Blocks, Blocks]:
    """Return all impressions as training sees them, and validation's as the protocol does."""
    logs = split.logs
    valid = split.part(logs.impressions, valid=True)
    if not ranker.model.uses_signals:
        return logs.impressions, valid
    every = replayed(logs, ranker, runner).cache()
    if ranker.settings.live:
        return every, split.part(every, valid=True)
    return every, frozen(valid, logs, ranker, split.valid_start)


def plan(split: Split, recipe: Recipe, runner: Runner, refit: bool = False) -> Job[Ranker]:
    """Return the job that trains the recipe. With `refit` it ends with a pass over validation."""
    logs, settings = split.logs, recipe.settings
    ranker, task = Ranker.start(
        recipe.name, settings, logs.articles, logs.summary, runner.apply, recipe.previous
    )
    every, valid = _with_signals(split, ranker, runner)
    # The counts close one delay early, so that a log which follows at once may use them.
    closing = counts_at(logs, ranker, logs.summary.end)

    def clicks(valid: bool) -> Blocks:
        rows = partial(click_rows, history_limit=settings.history)
        return split.part(every, valid).map(rows).sort("shuffle")

    notes = {
        "protocol": ranker.protocol(),
        **logs.notes(),
        "continued_from": recipe.previous and recipe.previous.version,
        "refit": refit,
        "remarks": ranker.model.remarks(task.articles),
    }
    return Job(
        task=task,
        train=clicks(valid=False),
        valid=valid,
        refit=clicks(valid=True) if refit else None,
        finish=lambda validation: ranker.with_counts(closing, logs.articles),
        identity=[recipe.name, settings.model_dump(), notes, split.identity, ranker.identity()],
        notes=notes,
    )
