"""From a corpus to a model folder."""

from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from ray.data import Dataset

from keygen import splits
from keygen.generator import FORMAT, KeywordGenerator
from keygen.recipe import Recipe
from keygen.settings import KeywordSettings
from keygen.task import KeywordTask
from newsbase.errors import InputError
from newsbase.folder import check_target
from newsbase.location import Location, Place
from pipelines import blocks, progress, training
from pipelines.execution import Execution
from pipelines.keywords.prepare import Corpus, cut


def _split(
    corpus: Corpus, valid: Corpus | None, settings: KeywordSettings
) -> tuple[Dataset, Dataset]:
    """Training and validation rows, with no title in both."""
    if valid is None:
        share = settings.validation_share(len(corpus))
        valid, rest = cut(corpus, "valid", share)
        if not (len(valid) and len(rest)):
            raise InputError(
                f"{corpus.name}: {len(corpus):,} usable rows are too few to hold out "
                f"{share:.0%} for validation. Add rows, raise valid_share, or give --valid."
            )
        return rest.rows, valid.rows
    held = pa.concat_arrays(blocks.gather(valid.rows, lambda b: b["hash"].combine_chunks()))
    rest_rows = blocks.each(corpus.rows, lambda b: b.filter(pc.invert(pc.is_in(b["hash"], held))))
    return rest_rows, valid.rows


def _examples(generator: KeywordGenerator, rows: Dataset) -> Dataset:
    """The model's training rows, in a repeatable random order."""
    model = blocks.Shared(generator.model)
    shuffled = blocks.each(rows, splits.shuffle_keys).sort("shuffle")
    return blocks.each(shuffled, lambda block: model.get().examples(block))


def train(
    corpus: Corpus,
    recipe: Recipe,
    out: Place,
    execution: Execution,
    valid: Corpus | None = None,
) -> dict[str, Any]:
    check_target(out, FORMAT)
    name, settings = recipe.name, recipe.settings
    execution.scaling()  # refuses too many workers before any long work
    rows, valid_rows = _split(corpus, valid, settings)
    sample = partial(splits.inside, purpose="fit", share=settings.fit_titles / len(corpus))
    pieces = list(blocks.tables(blocks.each(rows, sample)))
    if not pieces:
        raise InputError(f"{corpus.name} has no titles left to train on, beside validation's.")
    training.free_memory(execution, len(corpus))
    progress.say(f"Fitting {name} to {sum(map(len, pieces)):,} titles.")
    generator = KeywordGenerator.start(name, settings, pa.concat_tables(pieces))
    task = KeywordTask(generator)
    report: dict[str, Any] = {"generated": corpus.generated, "dropped": corpus.dropped()}
    identity = name, settings.model_dump(), corpus.identity, valid and valid.identity
    with training.run_folder(Location.of(out), identity, execution.workers) as folder:
        report |= training.train(task, _examples(generator, rows), valid_rows, execution, folder)
        if valid is None:
            pieces += blocks.tables(blocks.each(valid_rows, sample))
        finished = generator.finished(report["validation"]["unlisted"], pa.concat_tables(pieces))
        version = finished.save(out, report)
    return {"model": name, "version": version, **report}
