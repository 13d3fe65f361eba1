"""Several keyword models side by side: the paper's Tables 2 and 3."""

import time
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from keygen.generator import KeywordGenerator
from keygen.recipe import Recipe
from newsbase.location import Location, Place
from pipelines import blocks, progress
from pipelines.keywords.evaluate import evaluate
from pipelines.keywords.prepare import open_corpus
from pipelines.keywords.train import train
from pipelines.report import Report

COLUMNS = ("bleu1", "bleu2", "bleu3", "bleu4", "f1", "f1@5", "present_recall", "absent_recall")
EXAMPLES = 10


def compare(
    training: Place,
    test: Place,
    recipes: Sequence[Recipe],
    seeds: int,
    out: Place,
    workers: int | None = None,
) -> dict[str, Any]:
    folder, corpus, held_out = Location.of(out), open_corpus(training), open_corpus(test, "test")
    first = next(blocks.tables(held_out.rows.limit(EXAMPLES), EXAMPLES))
    titles, answers = first["title"].to_pylist(), {"reference": first["keywords"].to_pylist()}
    models = {}
    for recipe in recipes:
        runs = []
        for seed in range(recipe.settings.seed, recipe.settings.seed + seeds):
            progress.say(f"{recipe.name}, seed {seed}")
            place = folder / "models" / f"{recipe.name}-{seed}"
            seeded = replace(recipe, settings=recipe.settings.model_copy(update={"seed": seed}))
            started = time.perf_counter()
            train(corpus, seeded, place, workers)
            seconds = time.perf_counter() - started
            generator = KeywordGenerator.load(place)
            runs.append(evaluate(generator, held_out) | {"training_seconds": seconds})
        answers[recipe.name] = [[k.text for k in found] for found in generator.generate(titles)]
        models[recipe.name] = {
            column: None if runs[0][column] is None else fmean(run[column] for run in runs)
            for column in (*COLUMNS, "training_seconds")
        }
    report = Report("Keyword models compared", generated=corpus.generated or held_out.generated)
    report.table(
        "metrics",
        "Metrics",
        f"On {len(held_out):,} titles of {held_out.name}; means of {seeds} seed(s).",
        [{"model": name, **figures} for name, figures in models.items()],
    )
    examples = [{name: found[i] for name, found in answers.items()} for i in range(len(titles))]
    report.table(
        "examples",
        "Examples",
        "The first test titles.",
        [
            {"title": t} | {n: ", ".join(k) for n, k in e.items()}
            for t, e in zip(titles, examples, strict=True)
        ],
    )
    return {
        "models": models,
        "examples": [{"title": t, "keywords": e} for t, e in zip(titles, examples, strict=True)],
        "generated": report.generated,
        "out": str(report.save(folder)),
    }
