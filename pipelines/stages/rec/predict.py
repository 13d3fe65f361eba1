"""Ranking every impression of a log, in the format of MIND's leaderboard."""

import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import pyarrow as pa

from newsbase.io.location import Location
from newsbase.ragged import Ragged
from newsbase.runner import Blocks, Runner
from newsrec.data import mind
from newsrec.data.logs import Logs
from newsrec.evaluation.contest import scored
from newsrec.evaluation.metrics import ranks
from newsrec.models import scoring
from newsrec.models.base import SignalModel
from newsrec.ranker import Ranker
from newsrec.signals.replay import Window
from pipelines.stages.output import write_lines
from pipelines.stages.rec.protocol import about_protocol, replay_under_protocol


def _lines(block: pa.Table, scores: Ragged) -> pa.Table:
    lines = mind.prediction_lines(block["id"].combine_chunks(), ranks(scores))
    return pa.table({"position": block["position"], "line": lines})


def _ranked(ranker: Ranker, logs: Logs, runner: Runner) -> Blocks:
    logs = logs.without_idle_articles(ranker.counts.met)
    scorer = runner.share(ranker.scorer(logs.articles, runner.apply))

    def by_signals(window: Window) -> Iterator[pa.Table]:
        for block, scores in scored(window, window.impressions):
            yield _lines(block, scores["model"])

    def by_text(block: pa.Table) -> pa.Table:
        history, candidates = (Ragged.from_arrow(block[name]) for name in ("history", "candidates"))
        model, encodings = scorer().model, scorer().articles.encodings
        return _lines(block, scoring.score(model, encodings, history, candidates, block["user"]))

    if isinstance(ranker.model, SignalModel):
        return replay_under_protocol(logs, ranker, scorer, runner).map(by_signals, scorer)
    return logs.impressions.map(by_text)


def predict(ranker: Ranker, logs: Logs, runner: Runner, out: Location) -> dict[str, Any]:
    about, lines = about_protocol(logs, ranker), _ranked(ranker, logs, runner)
    with out.replace() as file, ExitStack() as stack:
        if out.name.lower().endswith(".zip"):
            archive = stack.enter_context(zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED))
            # EB-NeRD's leaderboard wants the plural.
            name = "predictions.txt" if out.name.lower() == "predictions.zip" else "prediction.txt"
            file = stack.enter_context(archive.open(name, "w"))
        write_lines(lines, file)
    counts = {name: logs.summary.counts[name] for name in ("impressions", "missing_candidates")}
    return about | counts | {"generated": logs.generated, "out": str(out)}
