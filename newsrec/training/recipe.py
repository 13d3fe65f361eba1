"""What to train: a model's name and settings, and perhaps a model to continue from."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from newsbase.errors import InputError
from newsbase.io.location import Place
from newsbase.settings import TrainSettings, choose, model_and_settings
from newsrec.models import DEFAULT_MODEL, MODELS
from newsrec.ranker import Ranker
from newsrec.settings import PROTOCOL_SETTINGS, RecSettings

RETRAINING_SETTINGS = (*TrainSettings.model_fields, "negatives", "valid_share", *PROTOCOL_SETTINGS)


@dataclass(frozen=True)
class Recipe:
    name: str
    settings: RecSettings
    previous: Ranker | None = None

    @staticmethod
    def of(name: str | None, values: Mapping[str, Any], previous: Place | None = None) -> "Recipe":
        name, values = model_and_settings(name, values)
        if previous is None:
            name = name or DEFAULT_MODEL
            return Recipe(name, choose(MODELS, name).Settings.parse(values))
        ranker = Ranker.load(previous)
        if name not in (None, ranker.name):
            raise InputError(f"{previous} is a {ranker.name} model, and cannot become {name}.")
        return Recipe(ranker.name, ranker.changed(values, RETRAINING_SETTINGS), ranker)
