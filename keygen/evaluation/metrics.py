"""Keyword metrics, as sums that add up across blocks."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from newsbase.text.words import words

ORDERS = (1, 2, 3, 4)
SCORE_STEPS = 5


def hits(predicted: Sequence[str], gold: Sequence[str]) -> tuple[list[bool], int]:
    """Return which predictions are right, as whole lower-cased keywords, and the number wanted."""
    wanted = {keyword.lower() for keyword in gold}
    return [keyword.lower() in wanted for keyword in predicted], len(wanted)


def f1(right: int | np.ndarray, given: int | np.ndarray, wanted: int | np.ndarray) -> np.ndarray:
    """Return 2PR / (P + R) for one title, or 0 when nothing is given."""
    return 2 * np.divide(right, np.maximum(given + wanted, 1))


def _in_reading_order(keywords: Sequence[str], title: str) -> list[str]:
    """Return the keywords' words: those in the title by position, then the rest alphabetically.

    Keywords are a set, and BLEU reads a sequence. One order for both sides makes it well defined.
    """
    ordered = sorted((title.find(k) % (len(title) + 1), k) for k in map(str.lower, keywords))
    return [word for _, keyword in ordered for word in words(keyword)]


def title_sums(
    title: str, gold: Sequence[str], chosen: Sequence[str], top5: Sequence[str]
) -> Counter[str]:
    title = title.lower()
    right, wanted = hits(chosen, gold)
    sums: Any = Counter(titles=1, keywords=len(chosen))
    sums["f1"] = float(f1(sum(right), len(chosen), wanted))
    sums["precision"], sums["recall"] = sum(right) / max(len(chosen), 1), sum(right) / wanted
    sums["f1@5"] = float(f1(sum(hits(top5, gold)[0]), 5, wanted))
    given = {keyword.lower() for keyword in chosen}
    for keyword in {keyword.lower() for keyword in gold}:
        kind = "present" if keyword in title else "absent"
        sums[kind] += 1
        sums[f"{kind}_found"] += keyword in given
    sums.update(bleu_sums(_in_reading_order(chosen, title), _in_reading_order(gold, title)))
    return sums


def calibration_sums(scores: Sequence[float], right: Sequence[bool]) -> Counter[str]:
    sums: Any = Counter()
    for score, is_right in zip(scores, right, strict=True):
        step = round(score * SCORE_STEPS)
        sums[f"scored{step}"] += 1
        sums[f"score{step}"] += score
        sums[f"right{step}"] += is_right
    return sums


def calibration(sums: Counter[str]) -> list[dict[str, float]]:
    """Return the mean score and the share that is right, for scores around 0.2, 0.4 and so on."""
    return [
        {"about": step / SCORE_STEPS, "keywords": count}
        | {name: sums[f"{name}{step}"] / count for name in ("score", "right")}
        for step in range(1, SCORE_STEPS + 1)
        if (count := sums[f"scored{step}"])
    ]


def bleu_sums(hypothesis: Sequence[str], reference: Sequence[str]) -> Counter[str]:
    sums = Counter(hypothesis_words=len(hypothesis), reference_words=len(reference))
    for n in ORDERS:
        ours, theirs = (
            Counter(tuple(side[i : i + n]) for i in range(len(side) - n + 1))
            for side in (hypothesis, reference)
        )
        sums[f"matches{n}"], sums[f"grams{n}"] = (ours & theirs).total(), ours.total()
    return sums


def bleu(sums: Counter[str], order: int) -> float:
    """Corpus BLEU: the geometric mean of the n-gram precisions up to `order`, times the brevity
    penalty. There is no smoothing, so an order without a match gives 0.
    """
    orders = range(1, order + 1)
    if not all(sums[f"matches{n}"] for n in orders):
        return 0.0
    precision = sum(math.log(sums[f"matches{n}"] / sums[f"grams{n}"]) for n in orders) / order
    return math.exp(precision + min(0, 1 - sums["reference_words"] / sums["hypothesis_words"]))


def means(sums: Counter[str]) -> dict[str, float | None]:
    """Return the metrics. F1, precision and recall are means over titles; F1@5 divides by 5.

    Present and absent recall pool all keywords, and are None where the corpus has none such.
    """
    result: dict[str, float | None] = {
        name: sums[name] / sums["titles"] for name in ("f1", "f1@5", "precision", "recall")
    }
    for kind in ("present", "absent"):
        result[f"{kind}_recall"] = sums[f"{kind}_found"] / sums[kind] if sums[kind] else None
    result |= {f"bleu{n}": bleu(sums, n) for n in ORDERS}
    return result | {"keywords_per_title": sums["keywords"] / sums["titles"]}
