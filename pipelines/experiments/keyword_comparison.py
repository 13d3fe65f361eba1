"""Several keyword models side by side: the paper's Tables 2 and 3."""

from collections.abc import Sequence
from functools import partial
from statistics import fmean
from typing import Any

from keygen.data.corpus import Corpus
from keygen.generator import KeywordGenerator
from keygen.training.job import plan
from keygen.training.recipe import Recipe
from newsbase.io.location import Location
from newsbase.runner import Runner
from pipelines.experiments import charts
from pipelines.experiments.report import Report
from pipelines.experiments.runs import run_all, seeded
from pipelines.runtime.runner import RayRunner
from pipelines.stages.keywords.evaluate import evaluate

COLUMNS = ("bleu1", "bleu2", "bleu3", "bleu4", "f1", "f1@5", "present_recall", "absent_recall")
EXAMPLES = 10


def _means(runs: Sequence[dict[str, Any]]) -> dict[str, float | None]:
    tests = [run["test"] for run in runs]
    means = {c: None if tests[0][c] is None else fmean(t[c] for t in tests) for c in COLUMNS}
    return means | {"training_seconds": fmean(run["seconds"] for run in runs)}


def compare(
    corpus: Corpus,
    held_out: Corpus,
    recipes: Sequence[Recipe],
    seeds: int,
    runner: RayRunner,
    folder: Location,
) -> dict[str, Any]:
    first = next(held_out.rows.tables(EXAMPLES))
    titles = first["title"].to_pylist()

    def tested(model: Location, runner: Runner) -> dict[str, Any]:
        generator = KeywordGenerator.load(model)
        examples = [[keyword.text for keyword in each] for each in generator.generate(titles)]
        return evaluate(generator, held_out, runner) | {"examples": examples}

    result = run_all(
        [each for recipe in recipes for each in seeded(recipe, seeds)],
        partial(plan, corpus),
        tested,
        [corpus.identity, held_out.identity],
        runner,
        folder,
    )
    models = {recipe.name: _means(list(map(result, seeded(recipe, seeds)))) for recipe in recipes}
    answers = {"reference": first["keywords"].to_pylist()}
    answers |= {recipe.name: result(recipe)["test"]["examples"] for recipe in recipes}
    examples = [{name: found[i] for name, found in answers.items()} for i in range(len(titles))]

    report = Report("Keyword models compared", corpus.generated or held_out.generated)
    rows = [{"model": name, **means} for name, means in models.items()]
    note = f"On {len(held_out):,} titles of {held_out.name}; means of {seeds} seed(s)."
    report.add(
        "metrics", "Table 2: metrics", note, rows, charts.bars(rows, "model", ["f1", "bleu1"])
    )
    pairs = list(zip(titles, examples, strict=True))
    rows = [{"title": t} | {name: ", ".join(found) for name, found in e.items()} for t, e in pairs]
    report.add("examples", "Table 3: examples", "The first test titles.", rows)
    return {
        "models": models,
        "examples": [{"title": title, "keywords": each} for title, each in pairs],
        "generated": report.generated,
        "out": str(report.save(folder)),
    }
