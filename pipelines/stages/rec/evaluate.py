"""Measuring how well a model ranks a log's impressions, and what lists it would have served."""

from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa

from newsbase.errors import InputError
from newsbase.runner import Runner, boxed
from newsrec.data.logs import Logs
from newsrec.data.schema import Outcomes, article_keys, lots, milliseconds
from newsrec.evaluation import contest
from newsrec.evaluation.evaluator import Evaluator, Sums, topic_f_scores, with_intervals
from newsrec.evaluation.metrics import METRICS
from newsrec.models.base import Encodings
from newsrec.ranker import Ranker
from newsrec.signals.counts import HALF_LIVES
from newsrec.signals.replay import Window
from pipelines.stages.rec.protocol import about_protocol, replay_under_protocol


def _topic_report(ranker: Ranker, articles: pa.Table, encodings: Encodings) -> dict[str, Any]:
    """Judge topics on the articles that training never saw, since it was told the others'."""
    predicted = ranker.predict_topics(encodings)
    labelled = articles["topic"].is_valid().to_numpy()
    new = labelled & ~np.isin(article_keys(articles), ranker.known)
    rows = np.flatnonzero(new if new.any() else labelled)
    if predicted is None or not len(rows):
        return {"topic_f1": None}
    actual = articles["topic"].take(rows).to_pylist()
    return {
        "topic_f1": topic_f_scores(actual, [predicted[row] for row in rows]),
        "topic_f1_on": f"{len(rows):,} {'new' if new.any() else 'training'} articles",
    }


def evaluate(ranker: Ranker, logs: Logs, runner: Runner) -> tuple[dict[str, Any], Sums]:
    """Return the report, and the sums by group of readers from which it was made."""
    logs = logs.with_negatives(runner)
    logs.check_labelled("nothing can be measured. `newsdesk rec predict` ranks it.")
    if not logs.summary.rankable:
        raise InputError(f"{logs.name}: no impression has both a click and a non-click.")
    logs = logs.without_idle_articles(ranker.counts.met)
    scorer = ranker.scorer(logs.articles, runner.apply)
    shared = runner.share((scorer, ranker.untrained(scorer, logs.articles, runner.apply)))
    evaluator = Evaluator.of(logs.articles, np.isin(article_keys(logs.articles), ranker.seen))
    with_click = logs.summary.labelled - logs.summary.counts["no_click"]
    share, since = ranker.settings.lists / with_click, logs.since
    half_lives = [ranker.most_read] if ranker.most_read else list(HALF_LIVES)

    def listed(block: pa.Table) -> np.ndarray:
        is_drawn = (lots(block) < share) & (milliseconds(block["time"]) >= since)
        return is_drawn & (Outcomes.of(block).clicks.lengths > 0)

    def measure(window: Window) -> Iterator[pa.Table]:
        untrained = shared()[1]
        results, sums = contest.served(window, window.impressions, untrained), []
        for block, scores in contest.scored(window, window.impressions, untrained, half_lives):
            tied = scores["model"].like(np.zeros(len(scores["model"].values)))
            results += contest.Results.of_scores(block, scores | {"random": tied})
            sums.append(evaluator.sums(block, scores["model"]))
        yield boxed((results, reduce(Sums.__add__, sums)))

    replay = replay_under_protocol(logs, ranker, lambda: shared()[0], runner, listed)
    parts = replay.map(measure, lambda: shared()[0]).unboxed()
    results, sums = reduce(lambda a, b: (a[0] + b[0], a[1] + b[1]), parts)
    chance = with_intervals(results.shown.pop("random"))  # tied scores get the expected metrics
    report = about_protocol(logs, ranker) | evaluator.report(sums)
    report |= contest.report(results, ranker.most_read)
    report["random"] = {metric: chance[metric] for metric in METRICS}
    topics = _topic_report(ranker, logs.articles, scorer.articles.encodings)
    return report | topics | logs.notes(), sums
