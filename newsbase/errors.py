"""The one exception that users are meant to see."""


class InputError(ValueError):
    """A mistake in a file, setting or request. The message names the place and the cause."""
