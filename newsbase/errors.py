"""The one exception that users are meant to see."""

from collections.abc import Sequence


class InputError(ValueError):
    """A mistake in a file, setting or request. The message names the place and the cause."""

    rows: Sequence[int] = ()
    """The numbers of the faulty rows within their piece, so that a check can skip them."""
