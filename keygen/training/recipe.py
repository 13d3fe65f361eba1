"""What to train: a model's name and settings, and perhaps a taxonomy or a model to continue."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from keygen.data.sources import CorpusSource, open_corpus
from keygen.data.taxonomy import Taxonomy
from keygen.generator import KeywordGenerator
from keygen.models import MODELS, default_model
from keygen.settings import KeywordSettings
from newsbase.errors import InputError
from newsbase.io.frames import Data
from newsbase.io.location import Place
from newsbase.reading import Reading
from newsbase.settings import choose, model_and_settings

FIXED_SETTINGS = "encoder", "tuned_layers", "hidden_size"
"""Those that shape the weights, and so cannot change when a model is continued."""


@dataclass(frozen=True)
class Recipe:
    name: str
    settings: KeywordSettings
    taxonomy: Taxonomy | None = None
    previous: KeywordGenerator | None = None

    @staticmethod
    def of(
        name: str | None,
        values: Mapping[str, Any],
        taxonomy: Taxonomy | None = None,
        previous: Place | None = None,
        is_labelled: bool = True,
    ) -> "Recipe":
        name, values = model_and_settings(name, values)
        if previous is not None:
            return Recipe._continuing(name, values, taxonomy, previous)
        name = name or default_model(is_labelled, taxonomy is not None)
        kind = choose(MODELS, name)
        if taxonomy and not kind.takes_taxonomy:
            raise InputError(f"{name} cannot keep to a taxonomy. Leave out --model.")
        if kind.needs_taxonomy and not taxonomy:
            raise InputError(f"{name} needs a list of tags. Give it with --taxonomy.")
        return Recipe(name, kind.Settings.parse(values), taxonomy)

    @staticmethod
    def _continuing(
        name: str | None, values: dict[str, Any], taxonomy: Taxonomy | None, place: Place
    ) -> "Recipe":
        previous = KeywordGenerator.load(place)
        if not previous.model.can_continue:
            raise InputError(f"{place} is a {previous.name} model, which cannot be continued.")
        if name not in (None, previous.name):
            raise InputError(f"{place} is a {previous.name} model, and cannot become {name}.")
        old = previous.settings.model_dump(exclude={"batch_size", "epochs"})
        settings = previous.settings.parse(old | values)
        for key in FIXED_SETTINGS:
            if getattr(settings, key) != old[key]:
                raise InputError(f"{place} was trained with {key}={old[key]}, which cannot change.")
        return Recipe(previous.name, settings, taxonomy or previous.model.taxonomy, previous)


def open_with_recipe(
    corpus: Data,
    reading: Reading,
    name: str | None,
    values: Mapping[str, Any],
    taxonomy: Data = None,
    previous: Place | None = None,
) -> tuple[CorpusSource, Recipe]:
    """Open a corpus, and choose the recipe. Whether it has keywords decides the default model."""
    named = model_and_settings(name, values)[0]
    needs_keywords = previous is not None or bool(named and choose(MODELS, named).needs_keywords)
    source = open_corpus(corpus, "train", reading, needs_keywords)
    tags = None if taxonomy is None else Taxonomy.read(taxonomy, reading)
    return source, Recipe.of(name, values, tags, previous, is_labelled=source.unread is None)
