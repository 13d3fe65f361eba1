"""Training in this process, for notebooks and for machines without Ray. Logs must fit in memory."""

from typing import Any

import pyarrow as pa

from newsbase.batching import Shard
from newsbase.location import Place
from newsbase.ragged import flat
from newsbase.training import Loop, best_device
from newsrec import mind
from newsrec.batches import click_rows
from newsrec.live import Counts, Events
from newsrec.ranker import Ranker
from newsrec.recipe import Recipe
from newsrec.replay import Replay, with_signals
from newsrec.schema import milliseconds
from newsrec.summary import Summary


def read_logs(logs: Place) -> tuple[pa.Table, pa.Table]:
    """Articles and impressions."""
    articles = mind.read_log_articles(logs)[0]
    chunks, ids = mind.find(logs, "behaviors.tsv").chunks(), flat(articles["id"])
    return articles, pa.concat_tables(mind.read_impressions(chunk, ids) for chunk in chunks)


def train(
    logs: Place, model: str | None = None, previous: Place | None = None, **values: Any
) -> Ranker:
    """Like `newsdesk rec train`. Call `save` on the result to get a model folder."""
    recipe = Recipe.of(model, values, previous)
    settings, (articles, impressions) = recipe.settings, read_logs(logs)
    summary = Summary.of(impressions, len(articles))
    summary.check(logs)
    ranker, task = Ranker.start(recipe.name, settings, articles, summary, previous=recipe.previous)
    counts, events = ranker.counts_before(summary.start, articles), Events.of(impressions)
    cut, published = (
        summary.start_of_latest(settings.valid_share),
        milliseconds(articles["published"]),
    )
    late = milliseconds(impressions["time"]) >= cut
    valid = impressions.filter(late)
    if ranker.model.uses_signals:
        impressions = Replay(published, settings.delay, settings.feedback_share).run(
            impressions, counts
        )
        before = counts + Counts.of(events, cut - settings.delay)
        valid = (
            impressions.filter(late) if settings.live else with_signals(valid, published, before)
        )
    rows = click_rows(impressions.filter(~late), settings.history).sort_by("shuffle")
    if list(ranker.model.parameters()):
        Loop(task, best_device()).run(Shard.of(rows), Shard.of(valid))
    ranker.model.cpu()
    return ranker.with_counts(counts + Counts.of(events, summary.end - settings.delay), articles)
