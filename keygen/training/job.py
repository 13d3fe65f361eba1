"""Planning a keyword model's training: its validation cut, its fitted parts and its examples."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from keygen.data import splits
from keygen.data.corpus import Corpus, times
from keygen.generator import KeywordGenerator
from keygen.settings import KeywordSettings
from keygen.spelling import keyword_frame
from keygen.training.recipe import Recipe
from keygen.training.task import KeywordTask
from newsbase import progress
from newsbase.errors import InputError
from newsbase.ragged import with_column
from newsbase.runner import Blocks, Runner
from newsbase.training.job import Job

MOST_HELD_OUT = 0.35
"""If the latest whole hours would hold out more than this share, a sample validates instead."""
REFIT_TITLES = 2
"""The last pass has this many of the latest training titles for each validation title."""
Mark = Callable[[pa.Table], np.ndarray]


def _latest(corpus: Corpus, purpose: str, share: float, at_most: float) -> Mark:
    """Mark about `share` of the titles: the latest if dates allow it, and else a sample."""
    start = corpus.start_of_latest(share * len(corpus), at_most * len(corpus))
    if start is None:
        return lambda rows: splits.draw(rows, purpose) < share
    return lambda rows: times(rows) >= start


def _held_out(corpus: Corpus, settings: KeywordSettings) -> Corpus:
    share = settings.validation_share(len(corpus))
    valid = corpus.where(_latest(corpus, "valid", share, max(MOST_HELD_OUT, 1.5 * share)))
    if not 0 < len(valid) < len(corpus):
        raise InputError(
            f"{corpus.name}: {len(corpus):,} usable rows are too few to hold out "
            f"{share:.0%} for validation. Add rows, raise valid_share, or give --valid."
        )
    return valid


def _without(corpus: Corpus, others: Corpus) -> Corpus:
    held = np.concatenate([[], *others.rows.gather(lambda block: block["hash"].to_numpy())])
    return corpus.where(lambda block: ~np.isin(block["hash"].to_numpy(), held))


def _in_taxonomy(corpus: Corpus, recipe: Recipe) -> Corpus:
    if not (recipe.taxonomy and corpus.is_labelled):
        return corpus
    tagged = corpus.with_rows(corpus.rows.map(recipe.taxonomy.applied).cache())
    if not len(tagged):
        raise InputError(
            f"No keyword of {corpus.name} is a tag or a synonym of the taxonomy. "
            "To learn from its titles alone, give --column keywords= with no name."
        )
    return tagged


def _with_rehearsal(corpus: Corpus, old: pa.Table, recipe: Recipe, runner: Runner) -> Corpus:
    """Add the rows that a continued model kept. Undated new titles get their latest date."""
    latest = pc.max(old["published"])

    def dated(rows: pa.Table) -> pa.Table:
        return with_column(rows, "published", rows["published"].fill_null(latest))

    tagged = recipe.taxonomy.applied(old) if recipe.taxonomy else old
    rehearsed = corpus.with_rows(runner.read([tagged], lambda table: [table]).cache())
    return corpus.with_rows(corpus.rows.map(dated).union(_without(rehearsed, corpus).rows))


def plan(
    corpus: Corpus, recipe: Recipe, runner: Runner, valid: Corpus | None = None
) -> Job[KeywordGenerator]:
    """Return the job that trains the recipe. Without `valid`, a cut of the corpus validates."""
    name, settings, previous = recipe.name, recipe.settings, recipe.previous
    identity = [name, settings.model_dump(), corpus.identity, valid and valid.identity]
    identity += [recipe.taxonomy and recipe.taxonomy.tags, previous and previous.version]
    corpus, is_own_cut = _in_taxonomy(corpus, recipe), valid is None
    if valid is not None:
        valid = _in_taxonomy(valid, recipe)
    elif corpus.is_labelled:
        valid = _held_out(corpus, settings)
    else:
        valid = corpus.where(lambda rows: np.zeros(len(rows), bool))
    if previous and len(rehearsal := previous.rehearsal()):
        corpus = _with_rehearsal(corpus, rehearsal, recipe, runner)
    rest = _without(corpus, valid)
    if not len(rest):
        raise InputError(f"{corpus.name} has no titles left to train on, beside validation's.")
    share = settings.fit_titles / len(rest)
    sample = rest.rows.filter(_latest(rest, "fit", share, 1.5 * share))
    fitted = pa.concat_tables(sample.tables())
    runner.free_memory(len(corpus))
    progress.say(f"Fitting {name} to {len(fitted):,} titles.")
    keywords = None if previous or recipe.taxonomy else keyword_frame(fitted)["key"].n_unique()
    settings = settings.adapted(len(fitted), keywords)
    generator = KeywordGenerator.start(name, settings, fitted, recipe.taxonomy, previous)
    model = runner.share(generator.model)

    def examples(rows: Blocks) -> Blocks:
        shuffled = rows.map(splits.shuffle_keys).sort("shuffle")
        return shuffled.map(lambda block: model().examples(block))

    def finish(report: dict[str, Any]) -> KeywordGenerator:
        own_cut = valid.rows.tables() if is_own_cut else ()
        unlisted = (report["validation"] or {}).get("unlisted", 0.0)
        return generator.finished(unlisted, pa.concat_tables([fitted, *own_cut]))

    refit = None
    if settings.fine_tunes and is_own_cut:
        share = REFIT_TITLES * len(valid) / len(rest)
        refit = examples(valid.rows.union(rest.rows.filter(_latest(rest, "fit", share, 3 * share))))
    return Job(
        task=KeywordTask(generator),
        train=examples(sample if settings.fine_tunes else rest.rows),
        valid=valid.rows,
        finish=finish,
        identity=identity,
        notes={"generated": corpus.generated, "dropped": corpus.dropped()},
        refit=refit,
    )
