"""Training in this process, for notebooks and for machines without Ray. Logs must fit in memory."""

from typing import Any

import pyarrow as pa

from newsbase.batching import Shard
from newsbase.location import Place
from newsbase.reading import USUAL, Reading
from newsbase.training import Loop, best_device
from newsrec import schema
from newsrec.batches import click_rows
from newsrec.live import Counts, Events
from newsrec.negatives import LiveArticles, sightings
from newsrec.ranker import Ranker
from newsrec.readers.histories import assemble
from newsrec.readers.source import Source
from newsrec.recipe import Recipe
from newsrec.replay import Replay, with_signals
from newsrec.schema import milliseconds
from newsrec.summary import Summary
from newsrec.times import period


def read_logs(logs: Place, reading: Reading = USUAL) -> tuple[pa.Table, pa.Table]:
    """Articles and impressions, including those before `reading.since`."""
    source = Source.open(logs, reading)
    parts = [part for piece in source.pieces() for part in piece.parse(source.parser)]
    rows = pa.concat_tables([schema.IMPRESSIONS.empty_table(), *parts])
    rows = rows.filter(milliseconds(rows["time"]) < period(reading)[1])
    if source.needs_assembly and len(rows):
        rows = pa.concat_tables(assemble(rows)).drop_columns("repeated")
    return source.articles, rows


def train(
    logs: Place,
    model: str | None = None,
    previous: Place | None = None,
    reading: Reading = USUAL,
    **values: Any,
) -> Ranker:
    """Like `newsdesk rec train`. Call `save` on the result to get a model folder."""
    recipe, since = Recipe.of(model, values, previous), period(reading)[0]
    settings, (articles, rows) = recipe.settings, read_logs(logs, reading)
    summary = Summary.total([Summary.of(rows, len(articles), since)], logs)
    summary.check(logs)
    published = milliseconds(articles["published"])
    if summary.clicks_only:
        rows = LiveArticles.of([sightings(rows)], published).add_negatives(rows)
        summary = Summary.of(rows, len(articles), since)
    ranker, task = Ranker.start(recipe.name, settings, articles, summary, previous=recipe.previous)
    counts, events = ranker.counts_before(summary.earliest, articles), Events.of(rows)
    impressions = rows.filter(milliseconds(rows["time"]) >= since)
    cut = summary.start_of_latest(settings.valid_share)
    late = milliseconds(impressions["time"]) >= cut
    valid = impressions.filter(late)
    if ranker.model.uses_signals:
        replay = Replay(published, settings.delay, settings.feedback_share, since)
        impressions = replay.run(rows, counts)
        before = counts + Counts.of(events, cut - settings.delay)
        valid = (
            impressions.filter(late) if settings.live else with_signals(valid, published, before)
        )
    clicks = click_rows(impressions.filter(~late), settings.history).sort_by("shuffle")
    if list(ranker.model.parameters()):
        Loop(task, best_device()).run(Shard.of(clicks), Shard.of(valid))
    ranker.model.cpu()
    return ranker.with_counts(counts + Counts.of(events, summary.end - settings.delay), articles)
