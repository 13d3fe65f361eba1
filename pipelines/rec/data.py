"""Generating and preparing logs."""

from typing import TYPE_CHECKING, Any

from newsbase.io.folder import check_target
from newsbase.io.frames import Data
from newsbase.io.location import Location, Place
from newsrec import formats
from newsrec.data.sample import write_sample
from newsrec.data.sources import open_log
from pipelines.arguments import (
    Time,
    at_least,
    check_language,
    reading_of,
)
from pipelines.results.common import Sample
from pipelines.results.rec import (
    LogSummary,
)
from pipelines.runtime.choice import PREPARING_SLACK, runner_for

if TYPE_CHECKING:
    pass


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
        articles, since, until, address, **options: See the docstring of `pipelines.rec`.
    """
    from pipelines.stages.rec.prepare import prepare

    check_target(out, formats.PREPARED_LOG)
    source = open_log(logs, reading_of(options, articles=articles, since=since, until=until))
    with runner_for([source], address, slack=PREPARING_SLACK) as runner:
        return LogSummary(**prepare(source, runner, Location.of(out)))
