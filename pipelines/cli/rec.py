"""`newsdesk rec`"""

import json
from functools import partial
from typing import Annotated, Any, Literal

from msgspec import to_builtins
from typer import Argument, Option, Typer

import pipelines
from newsbase.errors import InputError
from pipelines.cli import show
from pipelines.cli.command import Model, command
from pipelines.cli.options import ARTICLES, COMPARISON, LOGS, SETTINGS, SWEEP, TRAINING

app = Typer(help="Recommend news from click logs.", no_args_is_help=True)

HELP = "A folder or zip with news.* and behaviors.*, a file of impressions, or prepared data."
Logs = Annotated[str, Argument(metavar="LOGS", help=HELP)]
ManyLogs = Annotated[list[str], Argument(metavar="LOGS...", help=HELP)]
Time = Annotated[str | None, Option(metavar="TIME", help="Such as 2026-01-05T06:00:00Z.")]


@app.command()
@command("out", "language", "seed", show=show.sample)
def sample(impressions: int = 7_000, articles: int = 3_000, **options: Any) -> object:
    """Generate logs to try things on: OUT/train and OUT/test."""
    return pipelines.rec.sample(impressions=impressions, articles=articles, **options)


@app.command()
@command("out", "address", *LOGS, show=show.log_summary)
def prepare(logs: Logs, **options: Any) -> object:
    """Turn logs into Parquet, which later commands read faster, and summarise them."""
    return pipelines.rec.prepare(logs, **options)


@app.command()
@command(*TRAINING, *LOGS, show=show.training)
def train(
    logs: Annotated[list[str] | None, Argument(metavar="[LOGS]...", help=HELP)] = None,
    previous: Annotated[str | None, Option("--from", metavar="MODEL", help="Continue it.")] = None,
    refit: Annotated[bool, Option("--refit", help="End with a pass over validation.")] = False,
    **options: Any,
) -> object:
    """Train a recommender, by default tanr-live. With no logs yet, give only --articles."""
    return pipelines.rec.train(logs or None, previous=previous, refit=refit, **options)


@app.command()
@command(*SETTINGS, "address", *LOGS, show=show.evaluation)
def evaluate(model: Model, logs: Logs, **options: Any) -> object:
    """Measure the served lists, and AUC, MRR and nDCG, beside the baselines."""
    return pipelines.rec.evaluate(model, logs, **options)


@app.command()
@command("out", *SETTINGS, "address", *LOGS, show=show.written)
def predict(model: Model, logs: Logs, **options: Any) -> object:
    """Rank every impression, in MIND's submission format. An OUT ending in .zip is zipped."""
    return pipelines.rec.predict(model, logs, **options)


@app.command()
@command(*ARTICLES, show=show.recommendations)
def recommend(
    model: Model,
    articles: Annotated[str, Argument(metavar="ARTICLES", help="A table, or logs that hold one.")],
    history: Annotated[list[str] | None, Argument(metavar="[ID]...", help="Oldest first.")] = None,
    k: Annotated[int, Option("--k", min=1)] = 10,
    **options: Any,
) -> object:
    """Recommend articles, with reasons, to a reader who has clicked the IDs."""
    items = pipelines.rec.recommend(model, articles, history or (), k=k, **options)
    return {"items": to_builtins(items)}


@app.command()
@command("out", "store", *SETTINGS, "address", *LOGS, show=show.batch)
def batch(
    model: Model,
    logs: Annotated[str | None, Argument(metavar="[LOGS]", help="By default, the store.")] = None,
    k: Annotated[int, Option("--k", min=1)] = 10,
    filter: Annotated[
        str | None, Option(metavar="JSON", help='A `where`, such as {"paywall": false}.')
    ] = None,
    placement: Annotated[str | None, Option(metavar="NAME", help="It selects rules.")] = None,
    per_topic: Annotated[int | None, Option(min=1, help="The most of one topic.")] = None,
    max_age_hours: Annotated[float | None, Option(min=0, help="Leave out older articles.")] = None,
    rules: Annotated[str | None, Option(metavar="FILE", help="Further rules, as YAML.")] = None,
    **options: Any,
) -> object:
    """Write a list for every reader, as Parquet. It does not touch a running server."""
    try:
        where = json.loads(filter or "null")
    except ValueError:
        raise InputError("--filter takes JSON, such as '{\"paywall\": false}'.") from None
    options |= {"placement": placement, "per_topic": per_topic, "max_age_hours": max_age_hours}
    return pipelines.rec.batch(model, logs, k=k, filter=where, rules=rules, **options)


@app.command()
@command(*SWEEP, *LOGS, show=show.sweep)
def tune(logs: ManyLogs, **options: Any) -> object:
    """Search λ, K and the learning rate, or any --space. The winner is OUT/best."""
    return pipelines.rec.tune(logs, **options)


@app.command()
@command(*COMPARISON, "valid", *LOGS, show=show.comparison)
def compare(
    train: Annotated[str, Argument(metavar="TRAIN", help=HELP)],
    test: Annotated[str, Argument(metavar="TEST")],
    seeds: Annotated[int, Option(min=1, help="Runs of each model.")] = 3,
    ablations: Annotated[bool, Option(help="With tanr, also vary its attention and λ.")] = True,
    **options: Any,
) -> object:
    """Train and test several models over several seeds, and write OUT/report.html."""
    return pipelines.rec.compare(train, test, seeds=seeds, ablations=ablations, **options)


@app.command("import")
@command("store", "address", *LOGS, show=partial(show.transferred, "Added or changed"))
def import_logs(logs: Logs, **options: Any) -> object:
    """Add existing logs to the serving store. Doing it twice changes nothing."""
    return pipelines.rec.import_logs(logs, **options)


@app.command()
@command("out", "store", "timezone", show=partial(show.transferred, "Wrote"))
def export(
    since: Time = None,
    until: Time = None,
    format: Annotated[
        Literal["parquet", "mind"], Option(help="Parquet with every field, or MIND's TSV.")
    ] = "parquet",
    **options: Any,
) -> object:
    """Write the serving store as logs that `rec train` reads."""
    return pipelines.rec.export(since=since, until=until, format=format, **options)


@app.command()
@command("store", "url", *SETTINGS, "address", show=show.retraining)
def retrain(
    every: Annotated[str | None, Option(metavar="24h", help="Keep doing so.")] = None,
    share: Annotated[float, Option(help="The share of readers in an experiment.")] = 0.2,
    days: Annotated[float, Option(help="Learn from no older events.")] = 7,
    scratch: Annotated[str | None, Option(metavar="PATH", help="On a cluster, a URI.")] = None,
    **options: Any,
) -> object:
    """Continue the serving model on the store's new events, and deploy, test or decline it."""
    return pipelines.rec.retrain(every=every, share=share, days=days, scratch=scratch, **options)
