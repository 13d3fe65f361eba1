"""Settings classes, and how `--config` and `--set` fill them."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Literal, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from newsbase.errors import InputError
from newsbase.io.location import Location, Place

S = TypeVar("S", bound="Settings")
T = TypeVar("T")


class Settings(BaseModel):
    """Immutable values with documented defaults. An unknown key is an error."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        validate_default=True,  # or a default 60 and a given 60.0 would name two runs
    )

    @classmethod
    def parse(cls: type[S], values: Mapping[str, Any]) -> S:
        for key in values:
            if key not in cls.model_fields:
                close = difflib.get_close_matches(str(key), cls.model_fields, n=1)
                hint = f"Did you mean '{close[0]}'? " if close else ""
                known = ", ".join(sorted(cls.model_fields))
                raise InputError(f"Unknown setting '{key}'. {hint}The settings are: {known}.")
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            setting = f" {first['loc'][0]}={first['input']}" if first["loc"] else ""
            raise InputError(f"Bad setting{setting}: {first['msg']}.") from None


class TrainSettings(Settings):
    """What the training loop needs from every model."""

    epochs: int = Field(10, ge=1)
    """The most passes over the training rows."""
    patience: int = Field(2, ge=1)
    """Stop after this many epochs without a better validation figure."""
    batch_size: int = Field(64, ge=1)
    """Rows per step, over all workers together."""
    learning_rate: float = Field(1e-3, gt=0)
    """Adam's step size."""
    learning_rate_decay: float = Field(1.0, gt=0, le=1)
    """The step size is multiplied by this after each epoch."""
    warm_up: float = Field(0.0, ge=0)
    """The step size rises from 0 over this many epochs, such as 0.1."""
    clip: float = Field(0.0, ge=0)
    """Gradients are scaled down to at most this length. At 0 they are not."""
    accumulation: int = Field(1, ge=1)
    """A worker takes its rows of a step in this many parts, which needs less memory."""
    checkpoint_minutes: float = Field(10.0, ge=0)
    """A checkpoint is written after each epoch, and this often within one."""
    weight_decay: float = Field(0.0, ge=0, le=10)
    """AdamW's decay of all weights but the word vectors."""
    seed: int = Field(0, ge=0, lt=2**32)
    """Fixes the initial weights, the order of rows, negatives and dropout."""
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    """The precision of training. `auto` is bf16 where that is faster. Scoring uses fp32."""

    gains_from_cpu_bf16: ClassVar[bool] = True
    runs_per_gpu: ClassVar[int] = 4
    """How many runs of a sweep or comparison share one GPU."""

    def rate(self, epoch: int, done: float, is_refit: bool) -> float:
        """Return the step size once the share `done` of an epoch is over. Epochs count from 1."""
        warmth = min((epoch - 1 + done) / self.warm_up, 1) if self.warm_up else 1
        return warmth * self.learning_rate * self.learning_rate_decay ** (epoch - 1)


def read_yaml(path: Place, loader: type[yaml.SafeLoader] = yaml.SafeLoader) -> dict[str, Any]:
    try:
        values = yaml.load(Location.of(path).read(), loader) or {}
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold 'key: value' lines.")
    return values


def collect(config: Place | Mapping[str, Any] | None, values: Mapping[str, Any]) -> dict[str, Any]:
    """Merge a YAML file, or its content, with `values`, which win."""
    if config is None:
        return dict(values)
    return {**(config if isinstance(config, Mapping) else read_yaml(config)), **values}


def model_and_settings(
    name: str | None, values: Mapping[str, Any]
) -> tuple[str | None, dict[str, Any]]:
    """Separate the model's name from the settings. `name` wins over the key `model`."""
    return name or values.get("model"), {k: v for k, v in values.items() if k != "model"}


def choose(registry: Mapping[str, T], name: str) -> T:
    if name not in registry:
        raise InputError(f"Unknown model '{name}'. The models are: {', '.join(registry)}.")
    return registry[name]


def for_each_model(
    registry: Mapping[str, Any], names: str | Iterable[str] | None, values: Mapping[str, Any]
) -> dict[str, dict[str, Any]]:
    """Give each named model, by default all, the values that it has a setting for.

    A value that no model has goes to all of them, to be refused there. Text is split at commas.
    """
    listed = names.split(",") if names and isinstance(names, str) else names
    chosen = [name.strip() for name in listed or registry]
    fields = {name: choose(registry, name).Settings.model_fields for name in chosen}
    known = set().union(*fields.values())
    return {
        name: {key: value for key, value in values.items() if key in own or key not in known}
        for name, own in fields.items()
    }
