"""Scoring a log with a model, for its metrics or for a submission file."""

import zipfile
from contextlib import ExitStack
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
from ray.data import Dataset

from newsbase.errors import InputError
from newsbase.location import Location, Place
from newsrec import mind
from newsrec.evaluation import Judge, Sums, topic_f_scores
from newsrec.metrics import METRICS, ranking_metrics, ranks
from newsrec.models.base import Encodings
from newsrec.ranker import Ranker
from newsrec.schema import Outcomes, article_keys
from newsrec.scoring import score_impressions
from pipelines import blocks, progress
from pipelines.rec import signals
from pipelines.rec.prepare import Logs
from pipelines.transforms import on_ray


def _impressions(ranker: Ranker, logs: Logs) -> tuple[Dataset, str]:
    """The impressions, with live signals if the model takes them, and the protocol's name."""
    protocol = ranker.protocol(labelled=logs.summary.labelled > 0)
    if protocol != ranker.protocol():
        progress.say(f"{logs.name} has no labels, so none of its events feed the live signals.")
    if not ranker.model.uses_signals:
        return logs.impressions, protocol
    if protocol == "static":
        return signals.frozen(logs.impressions, logs, ranker, logs.summary.start), protocol
    return signals.replayed(logs, ranker), protocol


def _about(ranker: Ranker, logs: Logs, protocol: str) -> dict[str, Any]:
    about = {"model": ranker.name, "version": ranker.version, "protocol": protocol}
    if protocol == "replay":
        about |= ranker.settings.model_dump(include={"feedback_delay", "feedback_share"})
    return about | {"generated": logs.generated}


def _topic_report(ranker: Ranker, articles: pa.Table, encodings: Encodings) -> dict[str, Any]:
    """Only articles that training never saw count: it has been told the others' topics."""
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
    """Constant scores tie everywhere, so their metrics are a random ranker's expected ones."""
    outcomes = Outcomes.of(block)
    constant = outcomes.candidates.like(np.zeros(len(outcomes.clicked)))
    return ranking_metrics(constant, outcomes.clicked)[outcomes.rankable].sum(0)


def measure(ranker: Ranker, logs: Logs) -> tuple[dict[str, Any], Sums]:
    logs = logs.with_negatives()
    logs.check_labelled("nothing can be measured. `newsdesk rec predict` ranks it.")
    if not logs.summary.rankable:
        raise InputError(f"{logs.name}: no impression has both a click and a non-click.")
    encodings = ranker.encode(logs.articles, on_ray)
    judge = Judge.of(logs.articles, np.isin(article_keys(logs.articles), ranker.seen))
    scorer = blocks.Shared((ranker.model, encodings))
    impressions, protocol = _impressions(ranker, logs)

    def judged(block: pa.Table) -> tuple[Sums, np.ndarray]:
        return judge.sums(block, score_impressions(*scorer.get(), block)), _chance(block)

    sums, chance = reduce(
        lambda a, b: (a[0] + b[0], a[1] + b[1]), blocks.gather(impressions, judged)
    )
    report = _about(ranker, logs, protocol) | judge.report(sums)
    report["random"] = dict(zip(METRICS, (chance / report["impressions"]).tolist(), strict=True))
    return report | _topic_report(ranker, logs.articles, encodings) | logs.notes(), sums


def evaluate(ranker: Ranker, logs: Logs) -> dict[str, Any]:
    return measure(ranker, logs)[0]


def predict(ranker: Ranker, logs: Logs, out: Place) -> dict[str, Any]:
    scorer = blocks.Shared((ranker.model, ranker.encode(logs.articles, on_ray)))
    impressions, protocol = _impressions(ranker, logs)

    def ranked(block: pa.Table) -> pa.Table:
        order = ranks(score_impressions(*scorer.get(), block))
        lines = mind.prediction_lines(block["id"].combine_chunks(), order)
        return pa.table({"position": block["position"], "line": lines})

    location = Location.of(out)
    with location.replace() as file, ExitStack() as stack:
        if location.name.lower().endswith(".zip"):
            archive = stack.enter_context(zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED))
            file = stack.enter_context(archive.open("prediction.txt", "w"))
        blocks.write_lines(blocks.each(impressions, ranked), file)
    counts = logs.summary.counts
    written = {name: counts[name] for name in ("impressions", "missing_candidates")}
    return _about(ranker, logs, protocol) | written | {"out": str(location)}
