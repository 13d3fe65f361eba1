"""`newsdesk keywords`"""

from dataclasses import asdict
from typing import Annotated, Any

from typer import Argument, Option, Typer

import pipelines
from newsbase.errors import InputError
from pipelines.cli import show
from pipelines.cli.command import Model, command
from pipelines.cli.options import COMPARISON, CORPUS, SWEEP, TEXT, TRAINING

app = Typer(help="Generate keywords from headlines.", no_args_is_help=True)

HELP = "A table with title and keywords, a folder of shards, or prepared data."
Corpus = Annotated[str, Argument(metavar="CORPUS", help=HELP)]


@app.command()
@command("out", "language", "seed", show=show.sample)
def sample(rows: int = 3_000, **options: Any) -> object:
    """Generate a corpus to try things on: OUT/train.jsonl and OUT/test.jsonl."""
    return pipelines.keywords.sample(rows=rows, **options)


@app.command()
@command("out", "address", *CORPUS, show=show.corpus_summary)
def prepare(
    corpus: Corpus,
    sample: Annotated[int | None, Option(help="Keep about this many usable rows.")] = None,
    test_share: Annotated[float, Option(help="The share to hold out; the paper's is 0.1.")] = 0.0,
    **options: Any,
) -> object:
    """Clean, segment and optionally split a corpus, and summarise it."""
    return pipelines.keywords.prepare(corpus, sample=sample, test_share=test_share, **options)


@app.command()
@command(*TRAINING, *CORPUS, show=show.training)
def train(
    corpus: Corpus,
    taxonomy: Annotated[str | None, Option(metavar="FILE", help="Give only these tags.")] = None,
    previous: Annotated[str | None, Option("--from", metavar="MODEL", help="Continue it.")] = None,
    **options: Any,
) -> object:
    """Train a keyword model, from tagged titles, from titles alone, or with a list of tags."""
    return pipelines.keywords.train(corpus, taxonomy=taxonomy, previous=previous, **options)


@app.command()
@command("address", *CORPUS, show=show.keyword_metrics)
def evaluate(model: Model, corpus: Corpus, **options: Any) -> object:
    """Measure F1, BLEU, and recall of present and absent keywords."""
    return pipelines.keywords.evaluate(model, corpus, **options)


@app.command()
@command("address", *TEXT, show=show.generation)
def generate(
    model: Model,
    file: Annotated[str | None, Argument(metavar="[FILE]", help="A table, or plain text.")] = None,
    out: Annotated[str | None, Option(metavar="PATH", help="Where to write JSON lines.")] = None,
    title: Annotated[str | None, Option(help="One headline.")] = None,
    abstract: Annotated[str | None, Option(help="The abstract that goes with --title.")] = None,
    k: Annotated[
        int | None, Option("--k", help="At most 50. By default the model decides.")
    ] = None,
    **options: Any,
) -> object:
    """Give keywords for every title in FILE, or for one --title."""
    if title is None and abstract is None and file and out:
        return pipelines.keywords.generate(model, file, out=out, k=k, **options)
    if title is None or file or out:
        raise InputError("Give either FILE and --out, or --title.")
    found = pipelines.keywords.generate_one(model, title, k=k, abstract=abstract)
    return {"title": title, "keywords": list(map(asdict, found))}


@app.command()
@command(*SWEEP, *CORPUS, show=show.sweep)
def tune(corpus: Corpus, **options: Any) -> object:
    """Search the learning rate and sizes, or any --space. The winner is OUT/best."""
    return pipelines.keywords.tune(corpus, **options)


@app.command()
@command(*COMPARISON, *CORPUS, show=show.keyword_comparison)
def compare(
    train: Annotated[str, Argument(metavar="TRAIN", help=HELP)],
    test: Annotated[str, Argument(metavar="TEST")],
    seeds: Annotated[int, Option(min=1, help="Runs of each model.")] = 1,
    **options: Any,
) -> object:
    """Train and evaluate several models: the paper's Tables 2 and 3."""
    return pipelines.keywords.compare(train, test, seeds=seeds, **options)
