"""Planning a recommender's training: its starting model, its rows, and what follows the loop."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from newsbase.ragged import Ragged, distinct
from newsbase.runner import Blocks, Runner
from newsbase.training.job import Job
from newsbase.training.loop import Task
from newsrec.data.logs import Logs
from newsrec.data.schema import MISSING, article_keys, reader_keys
from newsrec.features import EXTRACTORS
from newsrec.models import MODELS
from newsrec.models.base import SignalModel
from newsrec.models.tanr_live import TanrLive
from newsrec.ranker import Ranker
from newsrec.training.examples import click_rows
from newsrec.training.recipe import Recipe
from newsrec.training.replays import VALIDATED, Replays
from newsrec.training.signal_task import SignalTask, solve_weights
from newsrec.training.split import Split
from newsrec.training.task import RecTask


def warm_cache(recipes: Sequence[Recipe], runner: Runner, *logs: Logs) -> None:
    """Tokenise and encode the titles once, so that parallel runs do not each do it."""
    articles = [each.without_idle_articles(()).articles for each in logs]
    wanted = {name: recipe.settings for recipe in recipes for name in MODELS[recipe.name].features}
    for name, settings in wanted.items():
        extractor = EXTRACTORS[name].create(settings, articles[0], runner.apply)
        for table in articles:
            extractor.extract(table, runner.apply)


def objective_of(recipe: Recipe) -> str:
    """Return the name of the validation metric that training maximises."""
    return (SignalTask if issubclass(MODELS[recipe.name], SignalModel) else RecTask).objective


def _candidates(impressions: Blocks) -> np.ndarray:
    """Return the rows of the articles that are candidates, with repeats."""
    parts = impressions.gather(lambda b: distinct(Ragged.from_arrow(b["candidates"]).values))
    rows = np.concatenate(list(parts))
    return rows[rows != MISSING]


def _unseen_period(base: Ranker) -> str:
    end = np.datetime64(base.counts.time // 1000, "s")
    return (
        f" Only those after the base model's logs count, which end at {end}Z. "
        "Train it with an earlier --until."
    )


def plan(split: Split, recipe: Recipe, runner: Runner, refit: bool = False) -> Job[Ranker]:
    """Return the job that trains the recipe. With `refit` it ends with a pass over validation."""
    if recipe.base:  # on its own training days, its score would seem far better than it is
        split = split.after(recipe.base.counts.time, _unseen_period(recipe.base))
    met = recipe.previous.counts.met if recipe.previous else ()
    split = replace(split, logs=split.logs.without_idle_articles(met))
    logs, settings = split.logs, recipe.settings
    ranker, articles = Ranker.start(
        recipe.name,
        settings,
        logs.articles,
        logs.summary,
        runner.apply,
        recipe.previous,
        recipe.base,
    )
    train, valid = (split.part(logs.impressions, valid) for valid in (False, True))
    seen = article_keys(logs.articles)[_candidates(logs.impressions if refit else train)]
    model, replays, last = ranker.model, None, None
    task: Task
    if isinstance(model, TanrLive):
        task, start, clicks = SignalTask(model), model.weights.clone(), model.settings.max_clicks
        replays = Replays.of(split, ranker, runner, model.settings.training_lists)
        train = replays.rows(clicks, valid=False, per_click=True)
        valid = replays.rows(VALIDATED, valid=True, per_click=False)
        if refit:
            last = replays.rows(VALIDATED, valid=True, per_click=True)
        solve_weights(model, start, train)
    elif isinstance(model, SignalModel):  # it has nothing to learn
        task, replays = SignalTask(model), Replays.of(split, ranker, runner)
        train = valid = replays.rows(VALIDATED, valid=True, per_click=False)
    else:
        if model.knows_readers:
            keys = logs.impressions.gather(lambda b: reader_keys(b["user"].unique().to_pylist()))
            model.meet(distinct(np.concatenate(list(keys))))
        rows = partial(click_rows, history_limit=settings.history, with_readers=model.knows_readers)
        task, train = RecTask(model, articles), train.map(rows).sort("shuffle")
        if refit:
            last = valid.map(rows).sort("shuffle")

    def finish(report: dict[str, Any]) -> Ranker:
        replayed = replays or Replays.of(split, ranker, runner)
        contest = replayed.contest(runner)
        report |= contest | {"remarks": report["remarks"] + contest["remarks"]}
        if last and isinstance(model, TanrLive):
            solve_weights(model, start, train, last)
        return replace(
            ranker,
            counts=replayed.whole.closing(),
            seen=np.union1d(seen, ranker.seen),
            most_read=contest["baselines"]["most_read"]["half_life"],
        )

    notes = {
        "protocol": ranker.protocol(),
        **logs.notes(),
        "continued_from": recipe.previous and recipe.previous.version,
        "refit": refit,
        "remarks": model.remarks(articles),
    }
    return Job(
        task=task,
        train=train,
        valid=valid,
        refit=last,
        finish=finish,
        identity=[recipe.name, settings.model_dump(), notes, split.identity, ranker.identity()],
        notes=notes,
    )
