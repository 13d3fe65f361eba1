"""What a replica asks of an engine."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Protocol

from newsbase.errors import InputError
from newsbase.io.formats import Format
from newsbase.io.location import Place
from serve.settings import ServeSettings
from serve.store.database import Database
from serve.store.models import Lineup


class Engine(Protocol):
    kind: ClassVar[str]
    form: ClassVar[Format]
    chores: ClassVar[Mapping[Callable[[Any], None], float]]
    """Methods to call again and again, each in its own thread, and the seconds between calls."""
    name: str
    version: str
    lineup: Lineup

    def __init__(
        self,
        model: Place,
        database: Database,
        settings: ServeSettings,
        challenger: Place | None = None,
    ) -> None:
        """Load the model and catch up with the store. Raise if it cannot serve."""

    def health(self) -> dict[str, Any]: ...


def refuse_nan(model: Any, place: Place) -> None:
    if not all(bool(weights.isfinite().all()) for weights in model.state_dict().values()):
        raise InputError(f"{place} has weights that are not finite.")
