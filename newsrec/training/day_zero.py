"""A model from articles alone, for a site that has no logs yet."""

from typing import Any

import pyarrow as pa

from newsbase.errors import InputError
from newsbase.text.transforms import Apply
from newsrec.models import MODELS
from newsrec.models.base import SignalModel
from newsrec.ranker import Ranker
from newsrec.training.recipe import Recipe

REMARK = (
    "There were no logs, so the model has its starting weights and is not validated. It uses "
    "events as they arrive. Train it on them once there are about a thousand impressions."
)


def from_articles(
    recipe: Recipe, articles: pa.Table, apply: Apply
) -> tuple[Ranker, dict[str, Any]]:
    """Return a ranker that has learned the articles' topics and words, and a training report."""
    if not issubclass(MODELS[recipe.name], SignalModel):
        raise InputError(f"{recipe.name} learns only from clicks. Give logs, or use tanr-live.")
    if recipe.base:
        raise InputError("The weight of base_model is learned from logs. Give some.")
    if recipe.previous:
        raise InputError("--from continues a model on new logs. Give some.")
    ranker = Ranker.start(recipe.name, recipe.settings, articles, None, apply)[0]
    report = dict.fromkeys(["validation", "catalogue", "continued_from", "workers"])
    report |= dict.fromkeys(["sampled", "generated", "refit", "diverged"], False)
    return ranker, report | {
        "protocol": ranker.protocol(),
        "skipped": {},
        "baselines": {},
        "best_epoch": 0,
        "epochs": [],
        "samples_per_second": None,
        "remarks": [REMARK],
    }
