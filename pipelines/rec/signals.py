"""Live signals for a whole log, on Ray Data."""

from functools import partial, reduce

import pyarrow as pa
import ray
from ray.data import Dataset

from newsrec.live import Counts, Events
from newsrec.ranker import Ranker
from newsrec.replay import Replay, with_signals
from newsrec.schema import milliseconds
from pipelines import blocks
from pipelines.rec.prepare import Logs
from pipelines.rec.sources import between

CANDIDATES_PER_PARTITION = 2_000_000


def counted(logs: Logs, ranker: Ranker, moment: int) -> Counts:
    """What the model, and the log's events, have made known by `moment`."""
    counts = ranker.counts_before(logs.summary.earliest, logs.articles)
    until = moment - ranker.settings.delay
    if until <= logs.summary.earliest:
        return counts
    past = between(logs.rows, until=until)
    parts = blocks.gather(past, lambda block: Counts.of(Events.of(block), until))
    return reduce(Counts.__add__, parts, counts)


def replayed(logs: Logs, ranker: Ranker) -> Dataset:
    """Each impression with the signals of its moment. Only counts pass through the driver."""
    settings, start = ranker.settings, logs.summary.start
    published = milliseconds(logs.articles["published"])
    replay = Replay(published, settings.delay, settings.feedback_share, logs.since)
    rows = blocks.each(between(logs.rows, start - settings.delay), replay.assign)
    partitions = max(blocks.cpus(), logs.summary.counts["candidates"] // CANDIDATES_PER_PARTITION)
    windows = rows.groupby("window", num_partitions=partitions)
    tallies = windows.map_groups(lambda w: blocks.boxed(replay.tally(w)), batch_format="pyarrow")
    counts = counted(logs, ranker, start)
    openings = {
        number: ray.put(opening)
        for number, opening in replay.openings(blocks.unboxed(tallies), counts)
    }

    def annotate(window: pa.Table) -> pa.Table:
        return replay.annotate(window, ray.get(openings[window["window"][0].as_py()]))

    return windows.map_groups(annotate, batch_format="pyarrow")


def frozen(impressions: Dataset, logs: Logs, ranker: Ranker, moment: int) -> Dataset:
    """Each impression with signals from what was known at `moment`, and from nothing later."""
    published, counts = milliseconds(logs.articles["published"]), counted(logs, ranker, moment)
    return blocks.each(impressions, partial(with_signals, published=published, counts=counts))
