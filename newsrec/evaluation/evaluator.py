"""Metrics overall and by slice, with intervals, from sums that add up across blocks."""

from collections import Counter
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from newsbase.ragged import Ragged, distinct
from newsrec.data.schema import MISSING, NO_TOPIC, Outcomes, reader_groups
from newsrec.evaluation.metrics import METRICS, ranking_metrics, ranks

GROUPS = 512
"""Readers are hashed into this many groups, and the bootstrap resamples groups. It thus needs no
per-impression metrics, and allows for one reader's impressions being alike."""
RESAMPLES = 1000
TOP = 5
HISTORY_LENGTHS = {"0": 0, "1-5": 1, "6-20": 6, "21+": 21}


@dataclass(frozen=True)
class Sums:
    """What `Evaluator.report` needs of some impressions. Sums of blocks can be added."""

    metrics: np.ndarray
    """The sum of each metric, and a count: [slices, GROUPS, metrics + 1]."""
    topics_on_top: np.ndarray
    """Distinct topics among the top candidates, summed, and the number of impressions."""
    shown: np.ndarray
    """Whether each article was a candidate."""
    on_top: np.ndarray
    """Whether each article was among some impression's best."""

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )


def group_sums(groups: np.ndarray, metrics: np.ndarray) -> np.ndarray:
    """Sum the [n, metrics] by each row's group of readers. A last column counts the rows."""
    columns = *metrics.T, np.ones(len(groups))
    return np.stack([np.bincount(groups, column, GROUPS) for column in columns], 1)


@cache
def _draws() -> np.ndarray:
    draws = np.random.default_rng(0).multinomial(GROUPS, np.full(GROUPS, 1 / GROUPS), RESAMPLES)
    return draws.astype(float)


def resampled_means(groups: np.ndarray) -> np.ndarray:
    """Bootstrap the groups' sums into [RESAMPLES, metrics] means; NaN for an empty resample."""
    totals = _draws() @ groups
    with np.errstate(invalid="ignore"):
        return totals[:, :-1] / totals[:, -1:]


def with_intervals(groups: np.ndarray) -> dict[str, Any]:
    total = groups.sum(0)
    bounds = np.nanpercentile(resampled_means(groups), [2.5, 97.5], 0).T.tolist()
    metrics: dict[str, Any] = dict(zip(METRICS, (total[:-1] / total[-1]).tolist(), strict=True))
    return metrics | {
        "impressions": int(total[-1]),
        "intervals": dict(zip(METRICS, bounds, strict=True)),
    }


@dataclass(frozen=True)
class Evaluator:
    """Sums the metrics of scored impressions by slice and by group of readers."""

    topics: list[str]
    topic: np.ndarray
    """Each article's number in `topics`, or NO_TOPIC."""
    seen: np.ndarray
    """Whether each article was a candidate in training."""

    @staticmethod
    def of(articles: pa.Table, seen: np.ndarray) -> "Evaluator":
        coded = articles["topic"].combine_chunks().dictionary_encode()
        return Evaluator(
            coded.dictionary.to_pylist(), coded.indices.fill_null(NO_TOPIC).to_numpy(), seen
        )

    @property
    def slices(self) -> list[tuple[str, str]]:
        """Each slice's kind and name. An impression is in the slices of each of its clicks."""
        return [
            ("all", "all"),
            *(("history", name) for name in HISTORY_LENGTHS),
            *(("articles", name) for name in ("unseen", "seen")),
            *(("topic", name) for name in self.topics),
        ]

    def sums(self, impressions: pa.Table, scores: Ragged) -> Sums:
        outcomes = Outcomes.of(impressions)
        count, everyone = len(impressions), np.arange(len(impressions))
        lengths = impressions["history"].combine_chunks().value_lengths().to_numpy()
        clicks = outcomes.clicks.where(outcomes.clicks.values != MISSING)
        has_topic = self.topic[clicks.values] != NO_TOPIC
        first_seen = 1 + len(HISTORY_LENGTHS)
        members = [
            everyone,
            everyone + count * np.searchsorted(list(HISTORY_LENGTHS.values()), lengths, "right"),
            clicks.owner + count * (first_seen + self.seen[clicks.values]),
            (clicks.owner + count * (first_seen + 2 + self.topic[clicks.values].astype(int)))[
                has_topic
            ],
        ]
        piece, row = np.divmod(distinct(np.concatenate(members)), count)
        piece, row = piece[outcomes.rankable[row]], row[outcomes.rankable[row]]
        cell = piece * GROUPS + reader_groups(impressions, GROUPS)[row]
        values = np.column_stack([ranking_metrics(scores, outcomes.clicked), np.ones(count)])[row]
        shape = len(self.slices), GROUPS
        metrics = [np.bincount(cell, v, np.prod(shape)).reshape(shape) for v in values.T]

        shown = outcomes.candidates
        top = shown.where((ranks(scores).values <= TOP) & (shown.values != MISSING))
        pairs = (top.owner * len(self.topics) + self.topic[top.values])[self.topic[top.values] >= 0]
        marks = np.zeros((2, len(self.topic) + 1), bool)  # MISSING marks the spare last place
        marks[0, shown.values] = marks[1, top.values] = True
        return Sums(np.stack(metrics, 2), np.array([len(distinct(pairs)), count]), *marks[:, :-1])

    def report(self, sums: Sums) -> dict[str, Any]:
        slices: dict[str, dict[str, Any]] = {}
        for (kind, name), groups in zip(self.slices, sums.metrics, strict=True):
            if groups[:, -1].any():
                slices.setdefault(kind, {})[name] = with_intervals(groups)
        topics, impressions = sums.topics_on_top.tolist()
        return slices.pop("all")["all"] | {
            f"topics_in_top{TOP}": topics / impressions if self.topics else None,
            f"coverage_of_top{TOP}": float(sums.on_top.sum() / sums.shown.sum()),
            "slices": slices,
        }


def topic_f_scores(actual: list[str], predicted: list[str]) -> dict[str, float]:
    """Return 2 · right / (actual + predicted) for each topic that occurs in `actual`."""
    right = Counter(a for a, p in zip(actual, predicted, strict=True) if a == p)
    either = Counter(actual + predicted)
    return {topic: 2 * right[topic] / either[topic] for topic in sorted(set(actual))}
