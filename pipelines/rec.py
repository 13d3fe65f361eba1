"""Recommending news: one function for each `newsdesk rec` command.

    from pipelines import rec

    rec.train(clicks, articles=articles, until="2026-01-12", out="model", epochs=2)
    print(rec.evaluate("model", clicks, articles=articles, since="2026-01-12").auc)

Logs and articles are paths, URIs, or pandas, polars, Arrow or Ray tables. A mistake in them raises
`InputError`. These arguments mean the same in every function:

    articles   The articles, if they are not with the logs.
    since      Earlier impressions feed only histories and live signals.
    until      Impressions from this time on are left out.
    config     Settings, as a YAML file or a mapping. Keyword arguments win over it.
    address    A Ray cluster to join, or `local` for a private Ray. Without one, small inputs run
               in this process. A Ray that is running already is used instead of any other.
    **options  The other fields of `Reading`, such as `columns`, `where` and `clicked`, and
               `reading`, a YAML file of them.
"""

# Each function imports its own stage, so that a call loads torch or Ray only if it needs them.

from collections.abc import Mapping, Sequence
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from newsbase.errors import InputError
from newsbase.io.folder import Folder, check_target
from newsbase.io.frames import Data
from newsbase.io.location import Location, Place
from newsbase.io.times import period
from newsbase.reading import Reading
from newsbase.settings import collect, for_each_model
from newsrec import formats
from newsrec.data.logs import Logs
from newsrec.data.readers.articles import read_articles
from newsrec.data.sample import write_sample
from newsrec.data.sources import LogSource, open_log
from newsrec.training.split import Split
from pipelines.arguments import (
    Config,
    Time,
    at_least,
    check_language,
    reading_and_settings,
    reading_of,
    seconds_in,
)
from pipelines.common import check, demo, deploy, serve, server_url, store_url
from pipelines.experiments.space import Search, default_space
from pipelines.results.common import Sample, Sweep
from pipelines.results.rec import (
    Batch,
    Comparison,
    Evaluation,
    LogSummary,
    Prediction,
    RecTraining,
    Retraining,
    Transfer,
)
from pipelines.runtime.choice import on_ray, runner_for
from pipelines.stages.output import check_output
from serve.settings import ServeSettings

if TYPE_CHECKING:
    from newsrec.recommend.items import Recommendation

__all__ = [
    "batch",
    "check",
    "compare",
    "demo",
    "deploy",
    "evaluate",
    "export",
    "import_logs",
    "predict",
    "prepare",
    "recommend",
    "retrain",
    "sample",
    "serve",
    "train",
    "tune",
]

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


def sample(
    out: Place,
    *,
    impressions: int = 7_000,
    articles: int = 3_000,
    language: str = "en",
    seed: int = 0,
) -> Sample:
    """Generate logs to try things on.

    Args:
        out: The folder in which to write `train` and `test`.
        impressions: The number of impressions, over both parts.
        articles: The number of articles.
        language: `en` or `zh`.
        seed: The same seed gives the same logs.
    """
    at_least(7, impressions=impressions)
    at_least(40, articles=articles)
    at_least(0, seed=seed)
    check_language(language)
    write_sample(folder := Location.of(out), impressions, articles, language, seed)
    return Sample(train=str(folder / "train"), test=str(folder / "test"))


def prepare(
    logs: Data,
    *,
    out: Place,
    articles: Data = None,
    since: Time = None,
    until: Time = None,
    address: str | None = None,
    **options: Any,
) -> LogSummary:
    """Save logs as Parquet, which every other function reads faster, and summarise them.

    Args:
        logs: Click logs, raw or prepared.
        out: The folder to write.
        articles, since, until, address, **options: See this module's docstring.
    """
    from pipelines.stages.rec.prepare import prepare

    check_target(out, formats.PREPARED_LOG)
    source = open_log(logs, reading_of(options, articles=articles, since=since, until=until))
    with runner_for([source], address) as runner:
        return LogSummary(**prepare(source, runner, Location.of(out)))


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
        articles, since, until, config, address: See this module's docstring.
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


def evaluate(
    model: Place,
    logs: Data,
    *,
    articles: Data = None,
    since: Time = None,
    until: Time = None,
    config: Config = None,
    address: str | None = None,
    **options: Any,
) -> Evaluation:
    """Measure the ranking of shown articles and the served lists, beside the baselines.

    Args:
        model: A model folder.
        logs: Labelled click logs, raw or prepared.
        articles, since, until, config, address: See this module's docstring.
        **options: `live`, `feedback_delay`, `feedback_share`, `lists`, the list rules `variety`,
            `fatigue` and `explore`, and the fields of `Reading`.

    Example:
        report = rec.evaluate("model", clicks, articles=articles, since="2026-01-12")
        print(report.auc, report.catalogue.hit10, report.baselines["most_read"].hit10)
    """
    from newsrec.ranker import Ranker
    from pipelines.stages.rec.evaluate import evaluate

    reading, settings = reading_and_settings(options, articles=articles, since=since, until=until)
    ranker = Ranker.load(model, collect(config, settings))
    sources = [open_log(logs, reading, with_earlier=True)]
    with runner_for(sources, address) as runner:
        return Evaluation(**evaluate(ranker, Logs.read(sources, runner), runner)[0])


def predict(
    model: Place,
    logs: Data,
    *,
    out: Place,
    articles: Data = None,
    since: Time = None,
    until: Time = None,
    config: Config = None,
    address: str | None = None,
    **options: Any,
) -> Prediction:
    """Rank every impression's candidates, in the format of MIND's leaderboard.

    Args:
        model: A model folder.
        logs: Click logs, raw or prepared, with or without labels.
        out: The file to write. One that ends in `.zip` is zipped.
        articles, since, until, config, address: See this module's docstring.
        **options: `live`, `feedback_delay` and `feedback_share`, and the fields of `Reading`.
    """
    from newsrec.ranker import Ranker
    from pipelines.stages.rec.predict import predict

    reading, settings = reading_and_settings(options, articles=articles, since=since, until=until)
    ranker = Ranker.load(model, collect(config, settings))
    source, target = open_log(logs, reading, with_earlier=True), Location.of(out)
    check_output(target, source.paths + Folder(model, formats.MODEL).paths)
    with runner_for([source], address) as runner:
        return Prediction(**predict(ranker, Logs.read([source], runner), runner, target))


def recommend(
    model: Place, articles: Data, history: Sequence[str] = (), *, k: int = 10, **options: Any
) -> list["Recommendation"]:
    """Recommend articles to one reader, with reasons. For many, load a `newsrec.Recommender`.

    Args:
        model: A model folder.
        articles: A table of articles, or logs that hold one.
        history: The ids that the reader has clicked, oldest first.
        k: The most articles to return.
        **options: The fields of `Reading`.
    """
    from newsrec import Recommender

    recommender = Recommender.load(model, articles, reading_of(options))
    if not isinstance(history, str) and (unknown := recommender.unknown(history)):
        raise InputError(f"There is no article {unknown[0]!r} among the articles.")
    return recommender.recommend(history, k, explain=True)


def batch(
    model: Place,
    logs: Data = None,
    *,
    out: Place,
    store: str | None = None,
    k: int = 10,
    filter: Mapping[str, Any] | None = None,
    placement: str | None = None,
    per_topic: int | None = None,
    max_age_hours: float | None = None,
    rules: Config = None,
    articles: Data = None,
    since: Time = None,
    until: Time = None,
    config: Config = None,
    address: str | None = None,
    **options: Any,
) -> Batch:
    """Write a list for every reader, as for a newsletter. A store is only read.

    Args:
        model: A model folder.
        logs: Click logs, raw or prepared. Without them, the readers are those of the store.
        out: The Parquet file to write, with a row of `user_id` and `items` for each reader.
        store: The store's URL; by default NEWSDESK_STORE, or else `sqlite:///newsdesk.db`.
        k: The most articles of a list.
        filter: What a request calls `where`, such as `{"paywall": False}`.
        placement: The name of the box, which selects rules.
        per_topic: The most articles of one topic.
        max_age_hours: Older articles are left out.
        rules: Editors' rules by name, as a YAML file or a mapping. They join those of the store.
        since: Readers who have done nothing from then on are left out.
        articles, until, config, address: See this module's docstring.
        **options: `window_hours`, `variety`, `fatigue`, `explore`, and the fields of `Reading`.
    """
    from newsrec.recommend.query import Query
    from pipelines.stages.rec import batch as stage

    reading, settings = reading_and_settings(options, articles=articles, since=since, until=until)
    query = Query(
        k=k, where=filter, placement=placement, per_topic=per_topic, max_age_hours=max_age_hours
    )
    served, paths = (
        ServeSettings.parse(collect(config, settings)),
        Folder(model, formats.MODEL).paths,
    )
    job = stage.Batch(model, served, query, collect(rules, {}), Location.of(out))
    if logs is not None:
        source = open_log(logs, reading, with_earlier=True)
        check_output(job.out, source.paths + paths)
        with runner_for([source], address) as runner:
            return Batch(**job.of_logs(Logs.read([source], runner), runner))
    if articles is not None or until is not None:
        raise InputError("--articles and --until are for LOGS. A store is read as it is now.")
    check_output(job.out, paths)
    state = job.read_store(store_url(store), period(reading)[0])
    with runner_for([], address, is_large=state.count > stage.FEW_READERS) as runner:
        return Batch(**job.of_store(state, runner))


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
        articles, since, until, config, address: See this module's docstring.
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
        articles, since, until, config, address: See this module's docstring.
        **options: Settings, each for the models that have it, and the fields of `Reading`.
    """
    from newsrec.models import MODELS
    from newsrec.training.recipe import Recipe
    from pipelines.experiments.rec_comparison import compare

    at_least(1, workers=workers, seeds=seeds)
    reading, settings = reading_and_settings(options, articles=articles, since=since, until=until)
    values = for_each_model(MODELS, models, collect(config, settings))
    recipes = [Recipe.of(name, own) for name, own in values.items()]
    _check_no_shared_events(reading)
    sources, held_out = _open(train, valid, reading)
    tests = [open_log(test, reading, with_earlier=True)]
    with on_ray(sources + held_out + tests, address, workers) as runner:
        split = Split.read(sources, held_out, recipes[0].settings.valid_share, runner)
        logs, folder = Logs.read(tests, runner), Location.of(out)
        return Comparison(**compare(split, logs, recipes, seeds, ablations, runner, folder))


def import_logs(
    logs: Data,
    *,
    store: str | None = None,
    articles: Data = None,
    since: Time = None,
    until: Time = None,
    address: str | None = None,
    **options: Any,
) -> Transfer:
    """Add existing logs to the serving store. Doing it twice changes nothing.

    Args:
        logs: Click logs, raw or prepared.
        store: The store's URL; by default NEWSDESK_STORE, or else `sqlite:///newsdesk.db`.
        articles, since, until, address, **options: See this module's docstring.
    """
    from serve import importing
    from serve.store.database import Database

    source = open_log(logs, reading_of(options, articles=articles, since=since, until=until))
    database = Database(store_url(store))
    with runner_for([source], address) as runner:
        return Transfer(**importing.import_logs(database, Logs.read([source], runner)))


def export(
    out: Place,
    *,
    store: str | None = None,
    since: Time = None,
    until: Time = None,
    timezone: str = "UTC",
    format: Literal["parquet", "mind"] = "parquet",
) -> Transfer:
    """Write the serving store as logs that `train` reads.

    Args:
        out: The folder to write.
        store: The store's URL; by default NEWSDESK_STORE, or else `sqlite:///newsdesk.db`.
        since: Earlier impressions are left out of the log. The week before is kept beside it,
            so that `evaluate` knows what the server knew.
        until: Impressions from this time on are left out.
        timezone: The zone of `since` and `until`, if they name none.
        format: `parquet` has every field. `mind` is MIND's TSV, which has no place for contexts,
            the times of clicks, dismissals or dates of arrival.
    """
    from serve import exporting
    from serve.store.database import Database

    times = period(Reading(timezone=timezone, since=since, until=until))
    database = Database(store_url(store), create=False)
    return Transfer(**exporting.export_logs(database, out, *times, format))


def retrain(
    *,
    store: str | None = None,
    url: str | None = None,
    every: str | timedelta | None = None,
    share: float = 0.2,
    days: float = 7,
    scratch: Place | None = None,
    config: Config = None,
    address: str | None = None,
    **options: Any,
) -> Retraining:
    """Continue the serving model on the store's new events, and deploy, test or decline it.

    Args:
        store: The store's URL; by default NEWSDESK_STORE, or else `sqlite:///newsdesk.db`.
        url: The server; by default NEWSDESK_URL, or else `http://127.0.0.1:8000`.
        every: A period such as `24h`. With one, it goes on until it is interrupted.
        share: The share of the readers on whom a candidate is tested, if the logs leave doubt.
        days: It learns from no older events than these.
        scratch: A folder or URI for the files of a round, which every machine must reach.
        config, address: See this module's docstring.
        **options: The settings of training, such as `epochs=2`.
    """
    from pipelines.stages.rec.retrain import Retrainer
    from serve.client import Client
    from serve.store.database import Database

    if not (0 < share < 1 and 0 < days < 1e4):
        raise InputError("--share must be between 0 and 1, and --days above 0.")
    seconds = None if every is None else seconds_in(every)
    database, client = Database(store_url(store), create=False), Client(server_url(url))
    retrainer = Retrainer(database, client, share, days, collect(config, options), scratch, address)
    return Retraining(**retrainer.run()) if seconds is None else retrainer.repeat(seconds)
