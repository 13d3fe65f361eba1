"""Ranking every impression of a log, in the format of MIND's leaderboard."""

import zipfile
from contextlib import ExitStack
from typing import Any

import pyarrow as pa

from newsbase.io.location import Location
from newsbase.runner import Runner
from newsrec.data import mind
from newsrec.data.logs import Logs
from newsrec.evaluation.metrics import ranks
from newsrec.models.scoring import score_impressions
from newsrec.ranker import Ranker
from newsrec.signals.logs import under_protocol
from pipelines.stages.output import write_lines


def predict(ranker: Ranker, logs: Logs, runner: Runner, out: Location) -> dict[str, Any]:
    scorer = runner.share((ranker.model, ranker.encode(logs.articles, runner.apply)))
    impressions, about = under_protocol(logs, ranker, runner)

    def rank(block: pa.Table) -> pa.Table:
        order = ranks(score_impressions(*scorer(), block))
        lines = mind.prediction_lines(block["id"].combine_chunks(), order)
        return pa.table({"position": block["position"], "line": lines})

    with out.replace() as file, ExitStack() as stack:
        if out.name.lower().endswith(".zip"):
            archive = stack.enter_context(zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED))
            file = stack.enter_context(archive.open("prediction.txt", "w"))
        write_lines(impressions.map(rank), file)
    counts = {name: logs.summary.counts[name] for name in ("impressions", "missing_candidates")}
    return about | counts | {"generated": logs.generated, "out": str(out)}
