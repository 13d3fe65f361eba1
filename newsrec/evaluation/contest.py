"""A model against its baselines, on the shown articles and over the whole catalogue."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from newsbase.ragged import Ragged, runs
from newsrec.data.schema import MISSING, Outcomes, reader_groups
from newsrec.evaluation.evaluator import GROUPS, group_sums, resampled_means, with_intervals
from newsrec.evaluation.metrics import ranking_metrics
from newsrec.evaluation.served import judge, served_report
from newsrec.models import scoring
from newsrec.models.base import Question, SignalModel
from newsrec.scorer import Scorer
from newsrec.signals.counts import AT, HALF_LIVES, READS
from newsrec.signals.definitions import compute
from newsrec.signals.evidence import Requests
from newsrec.signals.replay import Window

CANDIDATES_PER_BLOCK = 500_000
CANDIDATES_AT_ONCE = 16_384
"""Signals are computed for about this many candidates at a time, which fit the CPU's cache."""
IN_WORDS = {"most_read": "a plain most-read list", "untrained": "itself before training"}


@dataclass
class Results:
    """What the report needs of some impressions. The results of windows can be added."""

    shown: dict[str, np.ndarray] = field(default_factory=dict)
    """For each contender, its metrics' sums and their count, by group of readers."""
    served: list[pl.DataFrame] = field(default_factory=list)

    def __add__(self, other: "Results") -> "Results":
        names = self.shown | other.shown
        shown = {name: self.shown.get(name, 0) + other.shown.get(name, 0) for name in names}
        return Results(shown, self.served + other.served)  # type: ignore[arg-type]

    @staticmethod
    def of_scores(impressions: pa.Table, scores: dict[str, Ragged]) -> "Results":
        outcomes = Outcomes.of(impressions)
        groups, sums = reader_groups(impressions, GROUPS)[outcomes.rankable], {}
        for name, own in scores.items():
            metrics = ranking_metrics(own, outcomes.clicked)[outcomes.rankable]
            sums[name] = group_sums(groups, metrics)
        return Results(sums)


def scored(
    window: Window,
    impressions: pa.Table,
    untrained: Scorer | None = None,
    half_lives: Sequence[str] = (),
) -> Iterator[tuple[pa.Table, dict[str, Ragged]]]:
    """Yield blocks of the impressions, each with the scores of the model and of the baselines."""
    counts, scorers = window.counts(), window.contenders(untrained)
    model = window.scorer.model
    for rows in runs(Ragged.from_arrow(impressions["candidates"]).offsets, CANDIDATES_PER_BLOCK):
        block = impressions.slice(rows[0], len(rows))
        requests, shown = Requests.of(block), Ragged.from_arrow(block["candidates"])
        parts: dict[str, list[np.ndarray]] = {}
        for some in runs(shown.offsets, CANDIDATES_AT_ONCE):
            candidates = shown.slice(some[0], some[-1] + 1)
            evidence = window.scorer.evidence(requests.take(some), candidates, counts)
            if isinstance(model, SignalModel):
                signals = compute(model.signals, evidence)  # the contenders share them
            for name, scorer in scorers.items():
                if isinstance(scorer.model, SignalModel):
                    scores = scoring.combine(scorer.model, signals, candidates, Question.SHOWN)
                    parts.setdefault(name, []).append(scores.values)
            for label in half_lives:
                reads = evidence.reads.own[AT[label], READS]
                reads = np.where(candidates.values == MISSING, -np.inf, reads)
                parts.setdefault(f"most_read_{label}", []).append(reads)
        found = {name: shown.like(np.concatenate(values)) for name, values in parts.items()}
        for name in scorers.keys() - found.keys():
            found[name] = scorers[name].score(requests, shown, counts, Question.SHOWN)
        yield block, found


def served(window: Window, impressions: pa.Table, untrained: Scorer | None) -> Results:
    return Results(served=[judge(window, impressions, window.contenders(untrained))])


def _remark(metric: str, ours: float, baseline: str, theirs: float, lead: list[float]) -> str:
    certainty = "" if lead[1] < 0 else " The difference may be chance."
    return (
        f"The model loses to {IN_WORDS[baseline]}: {metric} is {ours:.3f} against {theirs:.3f}."
        + certainty
    )


def report(results: Results, half_life: str | None) -> dict[str, Any]:
    """Return `catalogue`, `baselines`, and `remarks` on every baseline that beats the model.

    Most read has the given half-life, or else the one that does best here.
    """
    lists = served_report(results.served)
    figures = {name: with_intervals(sums) for name, sums in results.shown.items()}
    by_chance = {name: resampled_means(sums)[:, 0] for name, sums in results.shown.items()}
    if half_life is None:
        judged, metric = (lists, "hit@10") if lists else (figures, "auc")
        half_life = max(HALF_LIVES, key=lambda label: judged[f"most_read_{label}"][metric])
    baselines, remarks = {}, []
    for baseline, name in ("most_read", f"most_read_{half_life}"), ("untrained", "untrained"):
        if name not in figures:
            continue
        own = baselines[baseline] = figures[name] | lists.get(name, {})
        lead = np.nanpercentile(by_chance["model"] - by_chance[name], [2.5, 97.5]).tolist()
        own["intervals"] = own["intervals"] | figures[name]["intervals"] | {"lead_in_auc": lead}
        for metric, label, ours in ("hit@10", "hit@10", lists), ("auc", "AUC", figures):
            if ours and ours["model"][metric] < own[metric]:
                lead = own["intervals"][f"lead_in_{metric}"]
                remarks.append(_remark(label, ours["model"][metric], baseline, own[metric], lead))
    baselines["most_read"]["half_life"] = half_life
    return {"catalogue": lists.get("model"), "baselines": baselines, "remarks": remarks}
