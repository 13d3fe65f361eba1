"""The decorator that turns a plain loop over arrays into machine code, with Numba."""

import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import cache, wraps
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

Function = Callable[..., Any]


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (it has a BLAS of its own, found only once it is loaded)

    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[object]:
    """Keep NumPy's matrix products on one thread for the length of a block.

    Their idle threads spin, and so do torch's. Small products of both in turn are then several
    times slower.
    """
    return _thread_pools().limit(limits=1, user_api="blas")


def _as_input(value: Any) -> Any:
    """Give an array one fixed type. Numba compiles again for each type that it meets."""
    if not isinstance(value, np.ndarray):
        return value
    view = np.ascontiguousarray(value, np.int64 if value.dtype.kind == "i" else None).view()
    view.setflags(write=False)
    return view


def compiled(*written: str) -> Callable[[Function], Function]:
    """Compile a function at its first call, and cache it on disk.

    `written` names the arrays that it changes. All others are passed read-only.
    """

    def decorate(function: Function) -> Function:
        is_written = [name in written for name in inspect.signature(function).parameters]

        @cache
        def machine_code() -> Function:
            import numba  # importing it takes half a second

            flags = {"reassoc", "contract"}  # these let sums use vector instructions
            loop = numba.njit(function, nogil=True, fastmath=flags, error_model="numpy")
            with suppress(RuntimeError):  # no folder is writable, so each process compiles again
                loop.enable_caching()
            return loop

        @wraps(function)
        def call(*arguments: Any) -> Any:
            pairs = zip(arguments, is_written, strict=True)
            return machine_code()(*[value if own else _as_input(value) for value, own in pairs])

        return call

    return decorate
