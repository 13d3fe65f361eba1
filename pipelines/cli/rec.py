"""`newsdesk rec`"""

from dataclasses import asdict
from functools import partial
from typing import Annotated

import typer
from typer import Argument, Option

from newsbase.reading import USUAL, Reading
from pipelines.cli import options as o
from pipelines.cli import show
from pipelines.cli.reading import reads_articles, reads_logs

app = typer.Typer(help="Recommend news from click logs.", no_args_is_help=True)

LOGS = "A folder or zip with news.* and behaviors.*, a file of impressions, or prepared data."
Logs = Annotated[str, Argument(metavar="LOGS", help=LOGS)]
ManyLogs = Annotated[list[str], Argument(metavar="LOGS...", help=LOGS)]
Valid = Annotated[
    str | None, Option(metavar="LOGS", help="Validate on these, not on the latest 10%.")
]


@app.command()
def sample(
    out: o.Out,
    impressions: Annotated[int, Option(min=7)] = 7_000,
    articles: Annotated[int, Option(min=40)] = 3_000,
    language: o.Language = o.Language.en,
    seed: o.Seed = 0,
) -> None:
    """Generate logs to try things on: OUT/train and OUT/test."""
    from newsrec.sample import write_sample

    write_sample(out, impressions, articles, language, seed)
    show.say(f"Wrote generated logs to {out}/train and {out}/test.")


@app.command()
@reads_logs
def prepare(
    logs: Logs,
    out: o.Out,
    address: o.Address = None,
    as_json: o.Json = False,
    reading: Reading = USUAL,
) -> None:
    """Turn logs into Parquet, which later commands read faster, and summarise them."""
    with o.on_ray(address, logs):
        from pipelines.rec.prepare import prepare

        report = prepare(logs, out, reading)
    o.emit(report, as_json, show.log_summary)


@app.command()
@reads_logs
def train(
    logs: ManyLogs,
    out: o.Out,
    model: o.ModelName = None,
    valid: Valid = None,
    previous: Annotated[
        str | None, Option("--from", metavar="MODEL", help="Continue this model.")
    ] = None,
    refit: Annotated[
        bool, Option("--refit", help="End with a pass over the validation period.")
    ] = False,
    workers: o.Workers = None,
    config: o.Config = None,
    assignments: o.Set = None,
    address: o.Address = None,
    as_json: o.Json = False,
    reading: Reading = USUAL,
) -> None:
    """Train a recommender: tanr-live unless --model says otherwise."""
    from newsbase.folder import check_target
    from newsrec.ranker import FORMAT
    from newsrec.recipe import Recipe

    recipe = Recipe.of(model, o.settings(config, assignments), previous)
    check_target(out, FORMAT)
    with o.on_ray(address, *logs, valid):
        from pipelines.execution import Execution
        from pipelines.rec.train import open_split, train

        split = open_split(logs, valid, recipe.settings.valid_share, reading)
        report = train(split, recipe, out, Execution(workers), refit)
    o.emit(report, as_json, show.training)


@app.command()
@reads_logs
def evaluate(
    model: o.Model,
    logs: Logs,
    config: o.Config = None,
    assignments: o.Set = None,
    address: o.Address = None,
    as_json: o.Json = False,
    reading: Reading = USUAL,
) -> None:
    """Measure AUC, MRR and nDCG, overall and by slice."""
    from newsrec.ranker import Ranker

    ranker = Ranker.load(model, o.settings(config, assignments))
    with o.on_ray(address, logs):
        from pipelines.rec.evaluate import evaluate
        from pipelines.rec.prepare import open_logs

        report = evaluate(ranker, open_logs(logs, reading=reading))
    o.emit(report, as_json, show.evaluation)


@app.command()
@reads_logs
def predict(
    model: o.Model,
    logs: Logs,
    out: o.Out,
    config: o.Config = None,
    assignments: o.Set = None,
    address: o.Address = None,
    as_json: o.Json = False,
    reading: Reading = USUAL,
) -> None:
    """Rank every impression, in MIND's submission format. An OUT ending in .zip is zipped."""
    from newsrec.ranker import Ranker

    ranker = Ranker.load(model, o.settings(config, assignments))
    with o.on_ray(address, logs):
        from pipelines.rec.evaluate import predict
        from pipelines.rec.prepare import open_logs

        report = predict(ranker, open_logs(logs, reading=reading), out)
    o.emit(report, as_json, show.written)


@app.command()
@reads_articles
def recommend(
    model: o.Model,
    articles: Annotated[
        str, Argument(metavar="ARTICLES", help="A table of articles, or logs that hold one.")
    ],
    history: Annotated[
        list[str] | None, Argument(metavar="[ID]...", help="Read, oldest first.")
    ] = None,
    k: Annotated[int, Option("--k", min=1)] = 10,
    as_json: o.Json = False,
    reading: Reading = USUAL,
) -> None:
    """Recommend articles to one reader, with reasons, without starting Ray."""
    from newsbase.errors import InputError
    from newsrec import Recommender

    recommender = Recommender.load(model, articles, reading)
    if unknown := [each for each in history or () if each not in recommender.catalogue.row_of]:
        raise InputError(f"{articles} has no article {unknown[0]}.")
    items = recommender.recommend(history or (), k, explain=True)
    o.emit({"items": list(map(asdict, items))}, as_json, show.recommendations)


@app.command()
@reads_logs
def tune(
    logs: ManyLogs,
    out: o.Out,
    model: o.ModelName = None,
    valid: Valid = None,
    space: o.SpaceFile = None,
    search: o.Method = o.Method.optuna,
    trials: o.Trials = 12,
    asha: o.Asha = True,
    workers: o.RunWorkers = 1,
    config: o.Config = None,
    assignments: o.Set = None,
    address: o.Address = None,
    as_json: o.Json = False,
    reading: Reading = USUAL,
) -> None:
    """Search λ, K and the learning rate, or any --space. The winner is OUT/best."""
    from newsrec.recipe import Recipe

    values = o.settings(config, assignments)
    make = partial(Recipe.of, model)
    searched = o.space(
        space, {"topic_weight": {"uniform": [0, 1]}, "negatives": [2, 4, 8, 16]}, values, make
    )
    with o.on_ray(address, *logs, valid, sweep=True):
        from pipelines.rec.train import open_split
        from pipelines.rec.tune import tune
        from pipelines.tuning import Search

        split = open_split(logs, valid, make(values).settings.valid_share, reading)
        report = tune(
            split, make(values), Search(searched, search.value, trials, asha, workers), out
        )
    o.emit(report, as_json, show.sweep)


@app.command()
@reads_logs
def compare(
    train: Annotated[str, Argument(metavar="TRAIN", help=LOGS)],
    test: Annotated[str, Argument(metavar="TEST")],
    out: o.Out,
    models: o.Models = None,
    seeds: o.Seeds = 3,
    ablations: Annotated[bool, Option(help="With tanr, also vary its attention and λ.")] = True,
    valid: Valid = None,
    workers: o.RunWorkers = 1,
    config: o.Config = None,
    assignments: o.Set = None,
    address: o.Address = None,
    as_json: o.Json = False,
    reading: Reading = USUAL,
) -> None:
    """Train and test several models over several seeds, and write OUT/report.html."""
    from newsbase.settings import for_each_model
    from newsrec.models import MODELS
    from newsrec.recipe import Recipe

    values = for_each_model(MODELS, models, o.settings(config, assignments))
    recipes = [Recipe.of(name, own) for name, own in values.items()]
    with o.on_ray(address, train, test, valid):
        from pipelines.rec.compare import compare
        from pipelines.rec.prepare import open_logs
        from pipelines.rec.train import open_split

        split = open_split([train], valid, recipes[0].settings.valid_share, reading)
        report = compare(
            split, open_logs(test, reading=reading), recipes, seeds, out, workers, ablations
        )
    o.emit(report, as_json, show.comparison)
