"""`newsdesk keywords`"""

from dataclasses import asdict
from functools import partial
from typing import Annotated

import typer
from typer import Argument, Option

from newsbase.errors import InputError
from newsbase.reading import USUAL, Reading
from pipelines.cli import options as o
from pipelines.cli import show
from pipelines.cli.reading import reads, reads_corpus

app = typer.Typer(help="Generate keywords from headlines.", no_args_is_help=True)

CORPUS = "A table with title and keywords, a folder of shards, or prepared data."
Corpus = Annotated[str, Argument(metavar="CORPUS", help=CORPUS)]
Valid = Annotated[str | None, Option(metavar="CORPUS", help="Validate on this, not on a cut.")]


@app.command()
def sample(
    out: o.Out,
    rows: Annotated[int, Option(min=10)] = 3_000,
    language: o.Language = o.Language.en,
    seed: o.Seed = 0,
) -> None:
    """Generate a corpus to try things on: OUT/train.jsonl and OUT/test.jsonl."""
    from keygen.sample import write_sample

    write_sample(out, rows, language, seed)
    show.say(f"Wrote a generated corpus to {out}/train.jsonl and {out}/test.jsonl.")


@app.command()
@reads_corpus
def prepare(
    corpus: Corpus,
    out: o.Out,
    sample: Annotated[int | None, Option(min=1, help="Keep about this many usable rows.")] = None,
    test_share: Annotated[
        float, Option(min=0, max=0.9, help="Hold out this share for evaluate; the paper's is 0.1.")
    ] = 0.0,
    address: o.Address = None,
    as_json: o.Json = False,
    reading: Reading = USUAL,
) -> None:
    """Clean, segment and optionally split a corpus, and summarise it."""
    with o.on_ray(address, corpus):
        from pipelines.keywords.prepare import prepare

        report = prepare(corpus, out, sample, test_share, reading)
    o.emit(report, as_json, show.corpus_summary)


@app.command()
@reads_corpus
def train(
    corpus: Corpus,
    out: o.Out,
    model: o.ModelName = None,
    valid: Valid = None,
    workers: o.Workers = None,
    config: o.Config = None,
    assignments: o.Set = None,
    address: o.Address = None,
    as_json: o.Json = False,
    reading: Reading = USUAL,
) -> None:
    """Train a keyword model: hybrid unless --model says otherwise."""
    from keygen.generator import FORMAT
    from keygen.recipe import Recipe
    from newsbase.folder import check_target

    recipe = Recipe.of(model, o.settings(config, assignments))
    check_target(out, FORMAT)
    with o.on_ray(address, corpus, valid):
        from pipelines.execution import Execution
        from pipelines.keywords.prepare import open_corpus
        from pipelines.keywords.train import train

        held_out = open_corpus(valid, "test", reading) if valid else None
        report = train(
            open_corpus(corpus, "train", reading), recipe, out, Execution(workers), held_out
        )
    o.emit(report, as_json, show.training)


@app.command()
@reads_corpus
def evaluate(
    model: o.Model,
    corpus: Corpus,
    address: o.Address = None,
    as_json: o.Json = False,
    reading: Reading = USUAL,
) -> None:
    """Measure F1, BLEU, and recall of present and absent keywords."""
    from keygen import KeywordGenerator

    generator = KeywordGenerator.load(model)
    with o.on_ray(address, corpus):
        from pipelines.keywords.evaluate import evaluate
        from pipelines.keywords.prepare import open_corpus

        report = evaluate(generator, open_corpus(corpus, "test", reading))
    o.emit(report, as_json, show.keyword_figures)


@app.command()
@reads()
def generate(
    model: o.Model,
    file: Annotated[
        str | None,
        Argument(metavar="[FILE]", help="A table with titles, or text with one per line."),
    ] = None,
    out: Annotated[str | None, Option(metavar="PATH", help="Where to write JSON lines.")] = None,
    title: Annotated[
        str | None, Option(help="One headline, answered without starting Ray.")
    ] = None,
    k: Annotated[
        int | None, Option("--k", min=1, max=50, help="By default the model decides.")
    ] = None,
    address: o.Address = None,
    as_json: o.Json = False,
    reading: Reading = USUAL,
) -> None:
    """Give keywords for every row of FILE, or for one --title."""
    from keygen import KeywordGenerator

    if title is not None and not (file or out):
        found = KeywordGenerator.load(model).generate([title], k)[0]
        o.emit({"title": title, "keywords": list(map(asdict, found))}, as_json, show.keywords)
    elif title is None and file and out:
        generator = KeywordGenerator.load(model)
        with o.on_ray(address, file):
            from pipelines.keywords.evaluate import generate

            report = generate(generator, file, out, k, reading)
        o.emit(report, as_json, show.written)
    else:
        raise InputError("Give either FILE and --out, or --title.")


@app.command()
@reads_corpus
def compare(
    train: Annotated[str, Argument(metavar="TRAIN", help=CORPUS)],
    test: Annotated[str, Argument(metavar="TEST")],
    out: o.Out,
    models: o.Models = None,
    seeds: o.Seeds = 1,
    workers: o.RunWorkers = 1,
    config: o.Config = None,
    assignments: o.Set = None,
    address: o.Address = None,
    as_json: o.Json = False,
    reading: Reading = USUAL,
) -> None:
    """Train and evaluate several models: the paper's Tables 2 and 3."""
    from keygen.models import MODELS
    from keygen.recipe import Recipe
    from newsbase.settings import for_each_model

    values = for_each_model(MODELS, models, o.settings(config, assignments))
    recipes = [Recipe.of(name, own) for name, own in values.items()]
    with o.on_ray(address, train, test):
        from pipelines.keywords.compare import compare
        from pipelines.keywords.prepare import open_corpus

        corpora = open_corpus(train, "train", reading), open_corpus(test, "test", reading)
        report = compare(*corpora, recipes, seeds, out, workers)
    o.emit(report, as_json, show.keyword_comparison)


@app.command()
@reads_corpus
def tune(
    corpus: Corpus,
    out: o.Out,
    model: o.ModelName = None,
    valid: Valid = None,
    space: o.SpaceFile = None,
    search: o.Method = o.Method.optuna,
    trials: o.Trials = 12,
    asha: o.Asha = True,
    workers: o.RunWorkers = 1,
    config: o.Config = None,
    assignments: o.Set = None,
    address: o.Address = None,
    as_json: o.Json = False,
    reading: Reading = USUAL,
) -> None:
    """Search the learning rate and sizes, or any --space. The winner is OUT/best."""
    from keygen.recipe import Recipe

    values = o.settings(config, assignments)
    make = partial(Recipe.of, model)
    searched = o.space(
        space, {"embedding_size": [32, 64, 128], "hidden_size": [64, 128, 256]}, values, make
    )
    with o.on_ray(address, corpus, valid, sweep=True):
        from pipelines.keywords.prepare import open_corpus
        from pipelines.keywords.tune import tune
        from pipelines.tuning import Search

        held_out = open_corpus(valid, "test", reading) if valid else None
        plan = Search(searched, search.value, trials, asha, workers)
        report = tune(open_corpus(corpus, "train", reading), held_out, make(values), plan, out)
    o.emit(report, as_json, show.sweep)
