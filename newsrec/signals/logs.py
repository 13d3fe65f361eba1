"""A log's impressions with the live signals that a model would have had."""

from functools import partial, reduce
from typing import Any

from newsbase import progress
from newsbase.runner import Blocks, Runner
from newsrec.data.logs import Logs
from newsrec.data.schema import milliseconds
from newsrec.data.sources import between
from newsrec.ranker import Ranker
from newsrec.signals.counts import Counts, Events
from newsrec.signals.replay import Replay, with_signals

CANDIDATES_PER_PARTITION = 2_000_000


def counts_at(logs: Logs, ranker: Ranker, moment: int) -> Counts:
    """Return the counts that are known at `moment`, from the model and from the log's events."""
    counts = ranker.counts_before(logs.summary.earliest, logs.articles)
    until = moment - ranker.settings.delay
    if until <= logs.summary.earliest:
        return counts
    parts = between(logs.rows, until=until).gather(lambda block: Counts.of(Events.of(block), until))
    return reduce(Counts.__add__, parts, counts)


def replayed(logs: Logs, ranker: Ranker, runner: Runner) -> Blocks:
    """Return each impression with the signals of its own moment."""
    settings, start = ranker.settings, logs.summary.start
    published = milliseconds(logs.articles["published"])
    replay = Replay(published, settings.delay, settings.feedback_share, logs.since)
    partitions = max(runner.cores, logs.summary.counts["candidates"] // CANDIDATES_PER_PARTITION)
    first = start - settings.delay
    rows = logs.rows if first <= logs.summary.earliest else between(logs.rows, first)
    return replay.run(rows, counts_at(logs, ranker, start), runner, partitions)


def frozen(impressions: Blocks, logs: Logs, ranker: Ranker, moment: int) -> Blocks:
    """Return each impression with signals from what was known at `moment`, and nothing later."""
    published, counts = milliseconds(logs.articles["published"]), counts_at(logs, ranker, moment)
    return impressions.map(partial(with_signals, published=published, counts=counts))


def under_protocol(logs: Logs, ranker: Ranker, runner: Runner) -> tuple[Blocks, dict[str, Any]]:
    """Return the impressions ready to score, and what a report says of the model and protocol."""
    protocol = ranker.protocol(labelled=logs.summary.labelled > 0)
    if protocol != ranker.protocol():
        progress.say(f"{logs.name} has no labels, so none of its events feed the live signals.")
    about = {"model": ranker.name, "version": ranker.version, "protocol": protocol}
    if protocol == "replay":
        feedback = ranker.settings.model_dump(include={"feedback_delay", "feedback_share"})
        return replayed(logs, ranker, runner), about | feedback
    if ranker.model.uses_signals:
        return frozen(logs.impressions, logs, ranker, logs.summary.start), about
    return logs.impressions, about
