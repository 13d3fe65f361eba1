"""From logs to a model folder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pyarrow as pa
from ray.data import Dataset

from newsbase.errors import InputError
from newsbase.folder import check_target
from newsbase.location import Location, Place
from newsbase.reading import USUAL, Reading
from newsrec.batches import click_rows
from newsrec.features import EXTRACTORS
from newsrec.models import MODELS
from newsrec.ranker import FORMAT, Ranker
from newsrec.recipe import Recipe
from newsrec.schema import NEVER, SOURCE_BITS, Outcomes, milliseconds
from pipelines import blocks, training
from pipelines.execution import Execution
from pipelines.rec import signals
from pipelines.rec.prepare import Logs, open_logs
from pipelines.transforms import on_ray


@dataclass(frozen=True)
class Split:
    """Training and validation impressions in one log, told apart by time or by position."""

    logs: Logs
    valid_start: int
    """When validation's first impression happens."""
    valid_position: int | None = None

    @property
    def identity(self) -> list[object]:
        return [self.logs.identity, self.valid_start, self.valid_position]

    def part(self, impressions: Dataset, valid: bool) -> Dataset:
        start, position = self.valid_start, self.valid_position

        def select(block: pa.Table) -> pa.Table:
            if position is None:
                return block.filter((milliseconds(block["time"]) >= start) == valid)
            return block.filter((block["position"].to_numpy() >= position) == valid)

        return blocks.each(impressions, select)


def open_split(
    sources: Sequence[Place], valid: Place | None, valid_share: float, reading: Reading = USUAL
) -> Split:
    logs = open_logs(*sources, *filter(None, [valid]), reading=reading).with_negatives()
    logs.check_labelled("nothing can be learnt.")
    split = Split(logs, logs.summary.start_of_latest(valid_share))
    if valid:
        split = Split(logs, NEVER, len(sources) << SOURCE_BITS)
        part = split.part(logs.impressions, valid=True)
        times = blocks.gather(part, lambda block: int(milliseconds(block["time"]).min()))
        split = replace(split, valid_start=min(times, default=NEVER))
    for is_valid, name in (False, "training"), (True, "validation"):
        part = split.part(logs.impressions, is_valid)
        if not sum(blocks.gather(part, lambda block: Outcomes.of(block).rankable.sum())):
            cause = "" if valid else f" Validation takes the latest {valid_share:.0%}, or --valid."
            raise InputError(
                f"{logs.name}: no {name} impression has both a click and a non-click.{cause}"
            )
    return split


def warm_caches(recipes: Sequence[Recipe], *articles: pa.Table) -> None:
    """Tokenise and encode once, before many runs each start to."""
    wanted = {name: recipe.settings for recipe in recipes for name in MODELS[recipe.name].features}
    for name, settings in wanted.items():
        extractor = EXTRACTORS[name].create(settings, articles[0], on_ray)
        for table in articles:
            extractor.extract(table, on_ray)


def _with_signals(split: Split, ranker: Ranker) -> tuple[Dataset, Dataset]:
    """All impressions as training sees them, and the validation ones as the protocol does."""
    logs = split.logs
    valid = split.part(logs.impressions, valid=True)
    if not ranker.model.uses_signals:
        return logs.impressions, valid
    every = blocks.materialize(signals.replayed(logs, ranker))
    if ranker.settings.live:
        return every, split.part(every, valid=True)
    return every, signals.frozen(valid, logs, ranker, split.valid_start)


def train(
    split: Split, recipe: Recipe, out: Place, execution: Execution, refit: bool = False
) -> dict[str, Any]:
    check_target(out, FORMAT)
    logs, settings = split.logs, recipe.settings
    execution.scaling()  # refuses too many workers before any long work
    ranker, task = Ranker.start(
        recipe.name, settings, logs.articles, logs.summary, on_ray, recipe.previous
    )
    every, valid = _with_signals(split, ranker)
    # The counts close a delay early, so that a log which follows at once may use them.
    closing = signals.counted(logs, ranker, logs.summary.end)

    def clicks(valid: bool) -> Dataset:
        rows = partial(click_rows, history_limit=settings.history)
        return blocks.each(split.part(every, valid), rows).sort("shuffle")

    report: dict[str, Any] = {
        "protocol": ranker.protocol(),
        **logs.notes(),
        "continued_from": recipe.previous and recipe.previous.version,
        "refit": refit,
        "remarks": ranker.model.remarks(task.articles),
    }
    identity = recipe.name, settings.model_dump(), report, split.identity
    with training.run_folder(
        Location.of(out), identity, ranker.identity(), execution.workers
    ) as folder:
        extra = clicks(valid=True) if refit else None
        report |= training.train(task, clicks(valid=False), valid, execution, folder, extra)
        version = ranker.with_counts(closing, logs.articles).save(out, report)
    return {"model": recipe.name, "version": version, **report}
