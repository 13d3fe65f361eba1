"""The TANR paper's comparison: Table 2 and Figures 4 to 7."""

from collections.abc import Sequence
from functools import partial
from statistics import fmean, stdev
from typing import Any

import numpy as np

from newsbase.io.location import Location
from newsbase.runner import Runner
from newsrec.data.logs import Logs
from newsrec.data.negatives import SAMPLED
from newsrec.evaluation.metrics import METRICS
from newsrec.evaluation.significance import paired_test
from newsrec.ranker import Ranker
from newsrec.training.job import plan, warm_cache
from newsrec.training.recipe import Recipe
from newsrec.training.split import Split
from pipelines.experiments import charts
from pipelines.experiments.report import Report
from pipelines.experiments.runs import run_all, seeded
from pipelines.runtime.runner import RayRunner
from pipelines.stages.rec.evaluate import evaluate
from pipelines.stages.rec.prepare import describe

ATTENTION = {
    "none": (False, False),
    "word-level only": (True, False),
    "news-level only": (False, True),
    "both": (True, True),
}
TOPIC_WEIGHTS = (0.0, 0.1, 0.2, 0.5, 1.0)
SIGNIFICANT = 0.05
Runs = Sequence[dict[str, Any]]


def _tested(model: Location, runner: Runner, logs: Logs) -> dict[str, Any]:
    """Return the results by protocol. A model with live signals is also run without them."""
    results = {}
    for values in {"live": False}, {}:
        ranker = Ranker.load(model, values)
        if ranker.protocol() not in results:
            report, sums = evaluate(ranker, logs, runner)
            results[ranker.protocol()] = report | {"groups": sums.metrics[0].tolist()}
    return results


def _row(runs: Runs, reference: Runs, protocol: str = "static") -> dict[str, Any]:
    row: dict[str, Any] = {}
    for metric in METRICS:
        values = [run["test"][protocol][metric] for run in runs]
        row |= {metric: fmean(values), f"{metric}_sd": stdev(values) if len(values) > 1 else None}
    ours = [np.array(run["test"][protocol]["groups"]) for run in runs]
    difference, p = paired_test(
        ours, [np.array(run["test"]["static"]["groups"]) for run in reference]
    )
    verdict = (
        "inconclusive" if p is None or p >= SIGNIFICANT else "better" if difference > 0 else "worse"
    )
    if protocol == "static" and runs[0]["folder"] == reference[0]["folder"]:
        return row | {"auc_difference": None, "p": None, "verdict": "reference"}
    return row | {"auc_difference": difference, "p": p, "verdict": verdict}


def _ablations(tanr: Recipe) -> tuple[dict[str, Recipe], dict[float, Recipe]]:
    values = tanr.settings.model_dump()
    attention = {
        name: Recipe.of("tanr", values | {"word_attention": word, "news_attention": news})
        for name, (word, news) in ATTENTION.items()
    }
    return attention, {
        weight: Recipe.of("tanr" if weight else "tanr-basic", values | {"topic_weight": weight})
        for weight in TOPIC_WEIGHTS
    }


def _add_topics(report: Report, topics: dict[str, int], name: str, runs: Runs) -> None:
    if rows := [{"topic": t, "articles": n} for t, n in topics.items()]:
        chart = charts.bars(rows, "topic", ["articles"])
        report.add("topics", "Figure 4: topics", "Of the training articles.", rows, chart)
    tests = [run["test"]["static"] for run in runs]
    if tests[0]["topic_f1"]:
        means = {t: fmean(test["topic_f1"][t] for test in tests) for t in tests[0]["topic_f1"]}
        rows = [{"topic": t, "f_score": means[t]} for t in sorted(means, key=lambda t: -means[t])]
        note = f"Of {name}, on {tests[0]['topic_f1_on']} of the test logs."
        report.add(
            "topic_f1",
            "Figure 5: F-score per topic",
            note,
            rows,
            charts.bars(rows, "topic", ["f_score"]),
        )


def compare(
    split: Split,
    test: Logs,
    recipes: Sequence[Recipe],
    seeds: int,
    ablations: bool,
    runner: RayRunner,
    folder: Location,
) -> dict[str, Any]:
    test = test.with_negatives(runner)
    base = next((recipe for recipe in recipes if recipe.name == "tanr"), recipes[-1])
    attention, weights = _ablations(base) if ablations and base.name == "tanr" else ({}, {})
    warm_cache(recipes, runner, split.logs, test)
    result = run_all(
        [
            *(each for r in recipes for each in seeded(r, seeds)),
            *attention.values(),
            *weights.values(),
        ],
        partial(plan, split),
        partial(_tested, logs=test),
        [split.identity, test.identity],
        runner,
        folder,
    )
    runs = {recipe.name: list(map(result, seeded(recipe, seeds))) for recipe in recipes}
    reference = runs[base.name]
    table = [
        {
            "model": name,
            "protocol": protocol,
            **_row(own, reference, protocol),
            "training_seconds": fmean(run["seconds"] for run in own),
        }
        for name, own in runs.items()
        for protocol in own[0]["test"]
    ]
    remarks = [remark for own in runs.values() for remark in own[0]["training"]["remarks"]]
    if test.sampled:
        remarks.append(SAMPLED)

    report = Report("Recommenders compared", split.logs.generated or test.generated)
    note = (
        f"On {test.summary.rankable:,} impressions of {test.name}: means of {seeds} seed(s), ± "
        f"standard deviation. The p-value tests AUC against {base.name}'s, allowing for both the "
        "sample of readers and the seeds; it needs two seeds. The static protocol uses no events "
        "of the test period. Replay feeds earlier ones to the live signals. "
    )
    labelled = [
        row | {"model": f"{row['model']} (replay)"} if row["protocol"] == "replay" else row
        for row in table
    ]
    chart = charts.dots(labelled, "model", METRICS)
    report.add("models", "Table 2: models", note + " ".join(remarks), table, chart)
    _add_topics(report, describe(split.logs, runner)["topics"], base.name, reference)
    ablated: dict[str, Any] = {}
    for name, heading, variants, draw in (
        ("attention", "Figure 6: attention", attention, charts.dots),
        ("topic_weight", "Figure 7: the topic weight λ", weights, charts.lines),
    ):
        if variants:
            rows = ablated[name] = [
                {name: k, **_row([result(v)], reference)} for k, v in variants.items()
            ]
            note = "One seed each, tested against the mean and spread of tanr's seeds."
            report.add(name, heading, note, rows, draw(rows, name, METRICS))
    saved = {"remarks": remarks, "generated": report.generated, "out": str(report.save(folder))}
    return {"models": table, **ablated, **saved}
