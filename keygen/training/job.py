"""Planning a keyword model's training: its validation cut, its fitted parts and its examples."""

from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from keygen.data import splits
from keygen.data.corpus import Corpus
from keygen.generator import KeywordGenerator
from keygen.settings import KeywordSettings
from keygen.training.recipe import Recipe
from keygen.training.task import KeywordTask
from newsbase import progress
from newsbase.errors import InputError
from newsbase.runner import Blocks, Runner
from newsbase.training.job import Job


def _split(
    corpus: Corpus, valid: Corpus | None, settings: KeywordSettings
) -> tuple[Blocks, Blocks]:
    """Return the training and validation rows, with no title in both."""
    if valid is None:
        share = settings.validation_share(len(corpus))
        valid, rest = corpus.cut("valid", share)
        if not (len(valid) and len(rest)):
            raise InputError(
                f"{corpus.name}: {len(corpus):,} usable rows are too few to hold out "
                f"{share:.0%} for validation. Add rows, raise valid_share, or give --valid."
            )
        return rest.rows, valid.rows
    held = pa.concat_arrays(valid.rows.gather(lambda block: block["hash"].combine_chunks()))
    return corpus.rows.filter(lambda block: pc.invert(pc.is_in(block["hash"], held))), valid.rows


def plan(
    corpus: Corpus, recipe: Recipe, runner: Runner, valid: Corpus | None = None
) -> Job[KeywordGenerator]:
    """Return the job that trains the recipe. Without `valid`, a cut of the corpus validates."""
    name, settings = recipe.name, recipe.settings
    rows, valid_rows = _split(corpus, valid, settings)
    sample = partial(splits.inside, purpose="fit", share=settings.fit_titles / len(corpus))
    fitted = list(rows.map(sample).tables())
    if not fitted:
        raise InputError(f"{corpus.name} has no titles left to train on, beside validation's.")
    runner.free_memory(len(corpus))
    progress.say(f"Fitting {name} to {sum(map(len, fitted)):,} titles.")
    generator = KeywordGenerator.start(name, settings, pa.concat_tables(fitted))
    model = runner.share(generator.model)
    shuffled = rows.map(splits.shuffle_keys).sort("shuffle")

    def finish(report: dict[str, Any]) -> KeywordGenerator:
        own_cut = valid_rows.map(sample).tables() if valid is None else ()
        return generator.finished(
            report["validation"]["unlisted"], pa.concat_tables([*fitted, *own_cut])
        )

    return Job(
        task=KeywordTask(generator),
        train=shuffled.map(lambda block: model().examples(block)),
        valid=valid_rows,
        finish=finish,
        identity=[name, settings.model_dump(), corpus.identity, valid and valid.identity],
        notes={"generated": corpus.generated, "dropped": corpus.dropped()},
    )
