"""Live signals for a whole log, on Ray Data."""

from functools import partial, reduce

import pyarrow as pa
import ray
from ray.data import Dataset

from newsrec.live import Counts, Events
from newsrec.replay import Replay, with_signals
from newsrec.schema import milliseconds
from newsrec.settings import RecSettings
from pipelines import blocks

ROWS_PER_PARTITION = 50_000


def replayed(
    impressions: Dataset, rows: int, articles: pa.Table, settings: RecSettings, counts: Counts
) -> Dataset:
    """Each impression with the signals of its moment. Only counts pass through the driver."""
    replay = Replay(milliseconds(articles["published"]), settings.delay, settings.feedback_share)
    partitions = max(blocks.cpus(), rows // ROWS_PER_PARTITION)
    windows = blocks.each(impressions, replay.assign).groupby("window", num_partitions=partitions)
    tallies = windows.map_groups(lambda w: blocks.boxed(replay.tally(w)), batch_format="pyarrow")
    openings = {
        number: ray.put(opening)
        for number, opening in replay.openings(blocks.unboxed(tallies), counts)
    }

    def annotate(window: pa.Table) -> pa.Table:
        return replay.annotate(window, ray.get(openings[window["window"][0].as_py()]))

    return windows.map_groups(annotate, batch_format="pyarrow")


def frozen(impressions: Dataset, articles: pa.Table, counts: Counts) -> Dataset:
    """Each impression with signals from `counts` alone, and none from the log's own events."""
    published = milliseconds(articles["published"])
    return blocks.each(impressions, partial(with_signals, published=published, counts=counts))


def counted(impressions: Dataset, until: int, counts: Counts) -> Counts:
    """`counts`, and the log's events before `until`."""
    parts = blocks.gather(impressions, lambda block: Counts.of(Events.of(block), until))
    return reduce(Counts.__add__, parts, counts)
