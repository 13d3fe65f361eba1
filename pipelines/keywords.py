"""Keywords from headlines: one function for each `newsdesk keywords` command.

    from pipelines import keywords

    keywords.train(tagged_titles, out="keywords", epochs=2)
    print(keywords.evaluate("keywords", other_titles).f1)

A corpus is a path, a URI, or a pandas, polars, Arrow or Ray table, with `title` and `keywords`. A
mistake in it raises `InputError`. These arguments mean the same in every function:

    since      Titles that were published earlier are left out.
    until      So are those from this time on.
    config     Settings, as a YAML file or a mapping. Keyword arguments win over it.
    address    A Ray cluster to join, or `local` for a private Ray. Without one, small inputs run
               in this process. A Ray that is running already is used instead of any other.
    **options  The other fields of `Reading`: `columns`, `encoding`, `keyword_separator`,
               `timezone` and `date_order`.
"""

# Each function imports its own stage, so that a call loads torch or Ray only if it needs them.

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from keygen import formats
from keygen.data.corpus import Corpus
from keygen.data.sample import write_sample
from keygen.data.sources import CorpusSource, open_corpus, open_titles
from newsbase import progress
from newsbase.errors import InputError
from newsbase.io.folder import Folder, check_target
from newsbase.io.frames import Data
from newsbase.io.location import Location, Place
from newsbase.reading import Reading
from newsbase.settings import collect, for_each_model
from pipelines.arguments import (
    Config,
    Time,
    at_least,
    check_language,
    reading_and_settings,
    reading_of,
)
from pipelines.common import check, demo, deploy, serve
from pipelines.experiments.space import Search, default_space
from pipelines.results.common import Sample, Sweep
from pipelines.results.keywords import (
    Comparison,
    CorpusSummary,
    Evaluation,
    Generation,
    KeywordTraining,
)
from pipelines.runtime.choice import PREPARING_SLACK, on_ray, runner_for
from pipelines.stages.output import check_output

if TYPE_CHECKING:
    from keygen.generator import Keyword

__all__ = [
    "check",
    "compare",
    "demo",
    "deploy",
    "evaluate",
    "generate",
    "generate_one",
    "prepare",
    "sample",
    "serve",
    "train",
    "tune",
]

SEARCHED = {"embedding_size": [32, 64, 128], "hidden_size": [64, 128, 256]}
"""What `tune` searches by default, besides the learning rate."""
FINE_TUNING_SLACK = 4
"""Fine-tuning keeps every core busy from one process, so Ray pays only for a larger corpus."""


def _validation(valid: Data, reading: Reading) -> list[CorpusSource]:
    """Open the validation corpus, if there is one. `since` and `until` do not apply to it."""
    return [] if valid is None else [open_corpus(valid, "valid", _whole(reading))]


def _whole(reading: Reading) -> Reading:
    return replace(reading, since=None, until=None)


def sample(out: Place, *, rows: int = 3_000, language: str = "en", seed: int = 0) -> Sample:
    """Generate a corpus to try things on.

    Args:
        out: The folder in which to write `train.jsonl` and `test.jsonl`.
        rows: The number of rows, over both parts.
        language: `en` or `zh`.
        seed: The same seed gives the same corpus.
    """
    at_least(10, rows=rows)
    at_least(0, seed=seed)
    check_language(language)
    write_sample(folder := Location.of(out), rows, language, seed)
    return Sample(train=str(folder / "train.jsonl"), test=str(folder / "test.jsonl"))


def prepare(
    corpus: Data,
    *,
    out: Place,
    sample: int | None = None,
    test_share: float = 0.0,
    since: Time = None,
    until: Time = None,
    address: str | None = None,
    **options: Any,
) -> CorpusSummary:
    """Clean, segment and optionally split a corpus, save it as Parquet, and summarise it.

    Args:
        corpus: Titles with keywords.
        out: The folder to write.
        sample: Keep about this many of the usable rows.
        test_share: The share to hold out for `evaluate`, from 0 to 0.9.
        since, until, address, **options: See this module's docstring.
    """
    from pipelines.stages.keywords.prepare import prepare

    at_least(1, sample=sample)
    if not 0 <= test_share <= 0.9:
        raise InputError(f"test_share must be from 0 to 0.9, not {test_share}.")
    check_target(out, formats.PREPARED_CORPUS)
    source = open_corpus(corpus, "train", reading_of(options, since=since, until=until))
    with runner_for([source], address, slack=PREPARING_SLACK) as runner:
        summary = prepare(Corpus.read(source, runner), Location.of(out), sample, test_share)
    return CorpusSummary(**summary)


def train(
    corpus: Data,
    *,
    out: Place,
    model: str | None = None,
    valid: Data = None,
    taxonomy: Data = None,
    previous: Place | None = None,
    workers: int | None = None,
    config: Config = None,
    since: Time = None,
    until: Time = None,
    address: str | None = None,
    **options: Any,
) -> KeywordTraining:
    """Train a keyword model and save it. After an interruption, the same call resumes.

    Args:
        corpus: Titles, with or without keywords; or prepared data.
        out: The model folder to write.
        model: The model's name. By default `hybrid`; without keywords, `phrases`, or `meaning` if
            there is a taxonomy.
        valid: A corpus to validate on, instead of a cut of `corpus`.
        taxonomy: The only tags to give: a file with one per line, or a table with `tag` and
            optionally `synonyms` and `description`.
        previous: A model folder to continue from, as `--from` names.
        workers: The number of training workers. More than one always run on Ray.
        since, until, config, address: See this module's docstring.
        **options: The model's settings, such as `epochs=2`, and the fields of `Reading`.

    Example:
        trained = keywords.train(titles, out="keywords", columns={"keywords": "subjects"})
        print(trained.validation.f1)
    """
    from keygen.training.job import plan
    from keygen.training.recipe import open_with_recipe
    from pipelines.stages.train import train

    at_least(1, workers=workers)
    reading, settings = reading_and_settings(options, since=since, until=until)
    values = collect(config, settings)
    source, recipe = open_with_recipe(corpus, reading, model, values, taxonomy, previous)
    check_target(out, formats.MODEL)
    sources = [source, *_validation(valid, reading)]
    slack = FINE_TUNING_SLACK if recipe.settings.fine_tunes else 1
    with runner_for(sources, address, workers, slack=slack) as runner:
        titles, *held_out = (Corpus.read(source, runner) for source in sources)
        job = plan(titles, recipe, runner, *held_out)
        return KeywordTraining(**train(job, runner, Location.of(out)))


def evaluate(
    model: Place,
    corpus: Data,
    *,
    since: Time = None,
    until: Time = None,
    address: str | None = None,
    **options: Any,
) -> Evaluation:
    """Measure F1, BLEU, and the recall of keywords that are and are not in their title.

    Args:
        model: A model folder.
        corpus: Titles with keywords. If it is split, its test part is taken.
        since, until, address, **options: See this module's docstring.

    Example:
        print(keywords.evaluate("keywords", "test.jsonl").f1)
    """
    from keygen import KeywordGenerator
    from pipelines.stages.keywords.evaluate import evaluate

    generator = KeywordGenerator.load(model)
    source = open_corpus(corpus, "test", reading_of(options, since=since, until=until))
    with runner_for([source], address) as runner:
        return Evaluation(**evaluate(generator, Corpus.read(source, runner), runner))


def generate(
    model: Place,
    titles: Data,
    *,
    out: Place,
    k: int | None = None,
    address: str | None = None,
    **options: Any,
) -> Generation:
    """Write the keywords of every row, in order. To keep them in memory, use `KeywordGenerator`.

    Args:
        model: A model folder.
        titles: A table with `title`, and optionally `id` and `abstract`; or a title per line.
        out: The file of JSON lines to write.
        k: The most keywords per title, up to 50. By default the model decides.
        address, **options: See this module's docstring.
    """
    from keygen import KeywordGenerator
    from pipelines.stages.keywords.generate import generate

    generator = KeywordGenerator.load(model)
    generator.generate([], k)  # refuses a bad k
    source, target = open_titles(titles, reading_of(options)), Location.of(out)
    check_output(target, source.paths + Folder(model, formats.MODEL).paths)
    with runner_for([source], address) as runner:
        return Generation(**generate(generator, source.read(runner), runner, target, k))


def generate_one(
    model: Place, title: str, *, k: int | None = None, abstract: str | None = None
) -> list["Keyword"]:
    """Return one headline's keywords, best first, as `generate --title` prints them.

    Args:
        model: A model folder.
        title: The headline.
        k: The most keywords, up to 50. By default the model decides.
        abstract: The article's abstract.
    """
    from keygen import KeywordGenerator

    generator = KeywordGenerator.load(model)
    if not generator.can_read(title):
        progress.say("The model cannot read this script, so it gives only the title's words.")
    return generator.generate([title], k, [abstract])[0]


def tune(
    corpus: Data,
    *,
    out: Place,
    model: str | None = None,
    valid: Data = None,
    space: Config = None,
    search: str = "optuna",
    trials: int = 12,
    asha: bool = True,
    workers: int = 1,
    config: Config = None,
    since: Time = None,
    until: Time = None,
    address: str | None = None,
    **options: Any,
) -> Sweep:
    """Search for the settings with the best validation F1, on Ray. The same call resumes.

    Args:
        corpus: Titles with keywords, raw or prepared.
        out: The folder for the winner, `best`, and the report.
        model: The model's name; by default `hybrid`.
        valid: A corpus to validate on, instead of a cut of `corpus`.
        space: What to search, as a YAML file or a mapping. By default the learning rate and sizes.
        search: `optuna`, `random` or `grid`.
        trials: The number of trials. A grid ignores it, and tries every combination.
        asha: Whether to stop poor trials early.
        workers: The number of training workers of each trial.
        since, until, config, address: See this module's docstring.
        **options: The settings that are not searched, and the fields of `Reading`.
    """
    from keygen.training.job import plan
    from keygen.training.recipe import Recipe
    from keygen.training.task import KeywordTask
    from pipelines.experiments.sweep import Subject, sweep

    at_least(1, workers=workers, trials=trials)
    reading, settings = reading_and_settings(options, since=since, until=until)
    recipe = Recipe.of(model, fixed := collect(config, settings))
    space = default_space(recipe.settings, SEARCHED, fixed) if space is None else space
    searched = Search.of(recipe.settings, space, search, trials, asha)
    check_target(Location.of(out) / "best", formats.MODEL)
    sources = [open_corpus(corpus, "train", reading), *_validation(valid, reading)]
    with on_ray(sources, address, workers, sweep=True) as runner:
        corpora = [Corpus.read(source, runner) for source in sources]
        job = partial(plan, corpora[0], valid=None if valid is None else corpora[1])
        identity = [each.identity for each in corpora]
        subject = Subject(
            recipe, job, KeywordTask.objective, formats.MODEL, identity, corpora[0].generated
        )
        return Sweep(**sweep(subject, searched, runner, Location.of(out)))


def compare(
    train: Data,
    test: Data,
    *,
    out: Place,
    models: str | Sequence[str] | None = None,
    seeds: int = 1,
    workers: int = 1,
    config: Config = None,
    since: Time = None,
    until: Time = None,
    address: str | None = None,
    **options: Any,
) -> Comparison:
    """Train and test several models, on Ray. The same call resumes.

    Args:
        train: The corpus to train on.
        test: The corpus to test on.
        out: The folder for the models and the report.
        models: Their names; by default all.
        seeds: The number of runs of each model.
        workers: The number of training workers of each run.
        since, until, config, address: See this module's docstring.
        **options: Settings, each for the models that have it, and the fields of `Reading`.
    """
    from keygen.models import MODELS
    from keygen.training.recipe import Recipe
    from pipelines.experiments.keyword_comparison import compare

    at_least(1, workers=workers, seeds=seeds)
    reading, settings = reading_and_settings(options, since=since, until=until)
    registry = {name: kind for name, kind in MODELS.items() if not kind.needs_taxonomy}
    values = for_each_model(registry, models, collect(config, settings))
    recipes = [Recipe.of(name, own) for name, own in values.items()]
    sources = [open_corpus(train, "train", reading), open_corpus(test, "test", _whole(reading))]
    with on_ray(sources, address, workers) as runner:
        corpus, held_out = (Corpus.read(source, runner) for source in sources)
        return Comparison(**compare(corpus, held_out, recipes, seeds, runner, Location.of(out)))
