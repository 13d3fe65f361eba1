"""`newsdesk rec`"""

from dataclasses import asdict
from typing import Annotated

import typer
from typer import Argument, Option

from newsbase.reading import DEFAULT_READING, Reading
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
    from pipelines import rec

    logs = rec.sample(out, impressions=impressions, articles=articles, language=language, seed=seed)
    show.say(f"Wrote generated logs to {logs.train} and {logs.test}.")


@app.command()
@reads_logs
def prepare(
    logs: Logs,
    out: o.Out,
    address: o.Address = None,
    as_json: o.Json = False,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Turn logs into Parquet, which later commands read faster, and summarise them."""
    from pipelines import rec

    result = rec.prepare(logs, out=out, address=address, reading=reading)
    o.emit(result.to_dict(), as_json, show.log_summary)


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
    reading: Reading = DEFAULT_READING,
) -> None:
    """Train a recommender: tanr-live unless --model says otherwise."""
    from pipelines import rec

    result = rec.train(
        logs,
        out=out,
        model=model,
        valid=valid,
        previous=previous,
        refit=refit,
        workers=workers,
        config=o.settings(config, assignments),
        address=address,
        reading=reading,
    )
    o.emit(result.to_dict(), as_json, show.training)


@app.command()
@reads_logs
def evaluate(
    model: o.Model,
    logs: Logs,
    config: o.Config = None,
    assignments: o.Set = None,
    address: o.Address = None,
    as_json: o.Json = False,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Measure AUC, MRR and nDCG, overall and by slice."""
    from pipelines import rec

    result = rec.evaluate(
        model, logs, config=o.settings(config, assignments), address=address, reading=reading
    )
    o.emit(result.to_dict(), as_json, show.evaluation)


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
    reading: Reading = DEFAULT_READING,
) -> None:
    """Rank every impression, in MIND's submission format. An OUT ending in .zip is zipped."""
    from pipelines import rec

    result = rec.predict(
        model,
        logs,
        out=out,
        config=o.settings(config, assignments),
        address=address,
        reading=reading,
    )
    o.emit(result.to_dict(), as_json, show.written)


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
    reading: Reading = DEFAULT_READING,
) -> None:
    """Recommend articles to one reader, with reasons, without starting Ray."""
    from pipelines import rec

    items = rec.recommend(model, articles, history or (), k=k, reading=reading)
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
    reading: Reading = DEFAULT_READING,
) -> None:
    """Search λ, K and the learning rate, or any --space. The winner is OUT/best."""
    from pipelines import rec

    result = rec.tune(
        logs,
        out=out,
        model=model,
        valid=valid,
        space=space,
        search=search.value,
        trials=trials,
        asha=asha,
        workers=workers,
        config=o.settings(config, assignments),
        address=address,
        reading=reading,
    )
    o.emit(result.to_dict(), as_json, show.sweep)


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
    reading: Reading = DEFAULT_READING,
) -> None:
    """Train and test several models over several seeds, and write OUT/report.html."""
    from pipelines import rec

    result = rec.compare(
        train,
        test,
        out=out,
        models=models,
        valid=valid,
        seeds=seeds,
        ablations=ablations,
        workers=workers,
        config=o.settings(config, assignments),
        address=address,
        reading=reading,
    )
    o.emit(result.to_dict(), as_json, show.comparison)
