"""The results that both model families have."""

from typing import Any

from pydantic import BaseModel, ConfigDict

Row = dict[str, Any]


class Result(BaseModel):
    """An immutable result, whose fields are documented in its class."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        populate_by_name=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON object of the command's `--json`, with keys such as `ndcg@10`."""
        return self.model_dump(by_alias=True, exclude_unset=True)


class OfModel(Result):
    model: str
    """The model's name, such as `tanr-live`."""
    version: str
    """A digest of its weights and settings."""


class OnData(Result):
    generated: bool
    """Whether the data is generated, so that the figures say nothing about real news."""


class Sample(Result):
    """Generated data."""

    train: str
    """The path of the part to train on."""
    test: str
    """The path of the part to test on."""


class Training(OfModel, OnData):
    """A finished training run."""

    best_epoch: int
    """The epoch whose weights were saved. 0 if the model has no weights for the loop to learn."""
    epochs: list[dict[str, int | float]]
    """Each epoch's number, `loss`, `seconds`, `rows` and validation metrics."""
    samples_per_second: float | None
    """Over all epochs, data loading included. None if the model has nothing to learn."""
    diverged: bool
    """Whether training stopped because the loss became NaN or infinite."""
    workers: int | None
    """How many workers finished the run. None if the model has nothing to learn."""


class Sweep(OnData):
    """A finished search over settings."""

    best: Row
    """The winner's values of the searched settings."""
    validation: dict[str, int | float]
    """The winner's validation metrics."""
    trials: list[Row]
    """Each trial's settings, metric, `state` and any `error`, best first."""
    seconds_saved: float
    """An estimate of the training time that stopping poor trials saved."""
    model: str
    """The path of the winning model."""
    out: str
    """The path of the HTML report."""
    protocol: str | None = None
    """For a recommender, `replay` or `static`."""
    sampled: bool = False
    """For a recommender, whether the non-clicks were drawn."""


class Check(Result):
    """How an input is understood. Further fields, such as `rows`, depend on its kind."""

    model_config = ConfigDict(extra="allow")

    kind: str
    """What it was taken for, such as `click logs`."""
    problems: list[str]
    """What is wrong with it, each with its place."""
    remarks: list[str] = []
    """What is legal but suspicious."""
    not_read: list[str] = []
    """The files, folders and sheets that were skipped."""
    reading: dict[str, Any] = {}
    """The options with which it was read, in the form that the argument `reading` takes."""


class Deployment(Result):
    """The model that a server now serves."""

    kind: str
    """`rec` or `keywords`."""
    version: str
    """The model's version."""
    challenger: str | None = None
    """The version that is being tested beside it."""
