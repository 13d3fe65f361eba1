"""Using a trained recommender: on logs, for one reader, or for all."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from newsbase.errors import InputError
from newsbase.io.folder import Folder
from newsbase.io.frames import Data
from newsbase.io.location import Location, Place
from newsbase.io.times import period
from newsbase.settings import collect
from newsrec import formats
from newsrec.data.logs import Logs
from newsrec.data.sources import open_log
from pipelines.arguments import (
    Config,
    Time,
    reading_and_settings,
    reading_of,
)
from pipelines.common import store_url
from pipelines.results.rec import (
    Batch,
    Evaluation,
    Prediction,
)
from pipelines.runtime.choice import runner_for
from pipelines.stages.output import check_output
from serve.settings import ServeSettings

if TYPE_CHECKING:
    from newsrec.recommend.items import Recommendation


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
        articles, since, until, config, address: See the docstring of `pipelines.rec`.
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
        articles, since, until, config, address: See the docstring of `pipelines.rec`.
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
        articles, until, config, address: See the docstring of `pipelines.rec`.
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
