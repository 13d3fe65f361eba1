"""What to train: a model's name and settings."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from keygen.models import DEFAULT_MODEL, MODELS
from keygen.settings import KeywordSettings
from newsbase.settings import choose, model_and_settings


@dataclass(frozen=True)
class Recipe:
    name: str
    settings: KeywordSettings

    @staticmethod
    def of(name: str | None, values: Mapping[str, Any]) -> "Recipe":
        name, values = model_and_settings(name, values)
        name = name or DEFAULT_MODEL
        return Recipe(name, choose(MODELS, name).Settings.parse(values))
