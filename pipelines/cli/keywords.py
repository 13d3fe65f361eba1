"""`newsdesk keywords`"""

from dataclasses import asdict
from typing import Annotated

import typer
from typer import Argument, Option

from newsbase.errors import InputError
from newsbase.reading import DEFAULT_READING, Reading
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
    from pipelines import keywords

    corpus = keywords.sample(out, rows=rows, language=language, seed=seed)
    show.say(f"Wrote a generated corpus to {corpus.train} and {corpus.test}.")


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
    reading: Reading = DEFAULT_READING,
) -> None:
    """Clean, segment and optionally split a corpus, and summarise it."""
    from pipelines import keywords

    result = keywords.prepare(
        corpus, out=out, sample=sample, test_share=test_share, address=address, reading=reading
    )
    o.emit(result.to_dict(), as_json, show.corpus_summary)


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
    reading: Reading = DEFAULT_READING,
) -> None:
    """Train a keyword model: hybrid unless --model says otherwise."""
    from pipelines import keywords

    result = keywords.train(
        corpus,
        out=out,
        model=model,
        valid=valid,
        workers=workers,
        config=o.settings(config, assignments),
        address=address,
        reading=reading,
    )
    o.emit(result.to_dict(), as_json, show.training)


@app.command()
@reads_corpus
def evaluate(
    model: o.Model,
    corpus: Corpus,
    address: o.Address = None,
    as_json: o.Json = False,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Measure F1, BLEU, and recall of present and absent keywords."""
    from pipelines import keywords

    result = keywords.evaluate(model, corpus, address=address, reading=reading)
    o.emit(result.to_dict(), as_json, show.keyword_metrics)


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
    reading: Reading = DEFAULT_READING,
) -> None:
    """Give keywords for every row of FILE, or for one --title."""
    from pipelines import keywords

    if title is not None and not (file or out):
        found = keywords.generate_one(model, title, k=k)
        o.emit({"title": title, "keywords": list(map(asdict, found))}, as_json, show.keywords)
    elif title is None and file and out:
        result = keywords.generate(model, file, out=out, k=k, address=address, reading=reading)
        o.emit(result.to_dict(), as_json, show.written)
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
    reading: Reading = DEFAULT_READING,
) -> None:
    """Train and evaluate several models: the paper's Tables 2 and 3."""
    from pipelines import keywords

    result = keywords.compare(
        train,
        test,
        out=out,
        models=models,
        seeds=seeds,
        workers=workers,
        config=o.settings(config, assignments),
        address=address,
        reading=reading,
    )
    o.emit(result.to_dict(), as_json, show.keyword_comparison)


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
    reading: Reading = DEFAULT_READING,
) -> None:
    """Search the learning rate and sizes, or any --space. The winner is OUT/best."""
    from pipelines import keywords

    result = keywords.tune(
        corpus,
        out=out,
        model=model,
        valid=valid,
        space=space,
        search=search.value,
        trials=trials,
        asha=asha,
        workers=workers,
        config=o.settings(config, assignments),
        address=address,
        reading=reading,
    )
    o.emit(result.to_dict(), as_json, show.sweep)
