"""What to train: a model's name and settings, and perhaps a model to continue from."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from newsbase.errors import InputError
from newsbase.io.folder import Folder
from newsbase.io.location import Place
from newsbase.settings import TrainSettings, choose, model_and_settings
from newsrec import formats
from newsrec.models import DEFAULT_MODEL, MODELS
from newsrec.models.base import SignalModel
from newsrec.ranker import Ranker
from newsrec.settings import PROTOCOL_SETTINGS, RecSettings

RETRAINING_SETTINGS = (
    *TrainSettings.model_fields,
    *PROTOCOL_SETTINGS,
    *("negatives", "valid_share", "prior", "max_clicks", "training_lists"),
)
KEPT_FROM_VERSION_1 = (
    *("encoder", "topic_weight", "news_attention", "history", "seed", "valid_share"),
    *("live", "feedback_delay", "feedback_share"),
)


@dataclass(frozen=True)
class Recipe:
    name: str
    settings: RecSettings
    previous: Ranker | None = None

    @cached_property
    def base(self) -> Ranker | None:
        """The model whose score is a signal. A continued model keeps its own copy."""
        if self.previous:
            return self.previous.base
        if not (place := getattr(self.settings, "base_model", None)):
            return None
        if isinstance((base := Ranker.load(place)).model, SignalModel):
            raise InputError(f"base_model must be a model of text, such as tanr, not {base.name}.")
        return base

    @staticmethod
    def of(name: str | None, values: Mapping[str, Any], previous: Place | None = None) -> "Recipe":
        name, values = model_and_settings(name, values)
        if previous is None:
            name = name or DEFAULT_MODEL
            return Recipe(name, choose(MODELS, name).Settings.parse(values))
        ranker = Ranker.load(previous)
        if name not in (None, ranker.name):
            raise InputError(f"{previous} is a {ranker.name} model, and cannot become {name}.")
        settings = ranker.changed(values, RETRAINING_SETTINGS)
        is_version_1 = len(Folder(previous, formats.MODEL).migrations) > 0
        if is_version_1 and settings.count_repeats and "count_repeats" not in values:
            # A model of the first release keeps its headlines, and otherwise takes the defaults.
            kept = settings.model_dump(include={*KEPT_FROM_VERSION_1, *values})
            settings = settings.parse(kept)
        return Recipe(ranker.name, settings, ranker)
