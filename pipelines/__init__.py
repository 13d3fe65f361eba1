"""The Python API, which is the modules `rec` and `keywords`, and the command line over it."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from newsbase.errors import InputError

if TYPE_CHECKING:
    from pipelines import keywords, rec

__all__ = ["InputError", "keywords", "rec"]


def __getattr__(name: str) -> ModuleType:
    # They are imported on first use, so that `newsdesk --help` is quick.
    if name not in __all__:
        raise AttributeError(name)
    return import_module(f"pipelines.{name}")
