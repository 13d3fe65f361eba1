"""Measuring how well a model ranks a log's impressions."""

from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa

from newsbase.errors import InputError
from newsbase.runner import Runner
from newsrec.data.logs import Logs
from newsrec.data.schema import Outcomes, article_keys
from newsrec.evaluation.evaluator import Evaluator, Sums, topic_f_scores
from newsrec.evaluation.metrics import METRICS, ranking_metrics
from newsrec.models.base import Encodings
from newsrec.models.scoring import score_impressions
from newsrec.ranker import Ranker
from newsrec.signals.logs import under_protocol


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


def _chance(block: pa.Table) -> np.ndarray:
    """Return the sums of a random order's expected metrics, which are those of tied scores."""
    outcomes = Outcomes.of(block)
    constant = outcomes.candidates.like(np.zeros(len(outcomes.clicked)))
    return ranking_metrics(constant, outcomes.clicked)[outcomes.rankable].sum(0)


def evaluate(ranker: Ranker, logs: Logs, runner: Runner) -> tuple[dict[str, Any], Sums]:
    """Return the report, and the sums by group of readers from which it was made."""
    logs = logs.with_negatives(runner)
    logs.check_labelled("nothing can be measured. `newsdesk rec predict` ranks it.")
    if not logs.summary.rankable:
        raise InputError(f"{logs.name}: no impression has both a click and a non-click.")
    encodings = ranker.encode(logs.articles, runner.apply)
    evaluator = Evaluator.of(logs.articles, np.isin(article_keys(logs.articles), ranker.seen))
    scorer = runner.share((ranker.model, encodings))
    impressions, about = under_protocol(logs, ranker, runner)

    def measure(block: pa.Table) -> tuple[Sums, np.ndarray]:
        return evaluator.sums(block, score_impressions(*scorer(), block)), _chance(block)

    sums, chance = reduce(lambda a, b: (a[0] + b[0], a[1] + b[1]), impressions.gather(measure))
    report = about | evaluator.report(sums)
    report["random"] = dict(zip(METRICS, (chance / report["impressions"]).tolist(), strict=True))
    return report | _topic_report(ranker, logs.articles, encodings) | logs.notes(), sums
