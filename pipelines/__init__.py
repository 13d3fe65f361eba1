"""The Python API, which is the modules `rec` and `keywords`, and the command line over it."""

from newsbase.errors import InputError

__all__ = ["InputError"]
