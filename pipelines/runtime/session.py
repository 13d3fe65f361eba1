"""Starting a private Ray on this machine, joining a cluster, or using the Ray that is running."""

import logging
import os
import secrets
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import ray
import ray.train  # it adds the log handlers that are silenced below
from ray.data import DataContext

from newsbase import progress
from newsbase.errors import InputError
from newsbase.io.download import is_url
from pipelines.runtime import ray_private, watchdog
from pipelines.runtime.choice import default_address

IS_PRIVATE = "NEWSDESK_PRIVATE_RAY"
"""This variable is set in the driver and all workers of a private Ray."""
QUIET: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.CRITICAL}

EVERYWHERE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # else `uv run` uploads the current folder
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "1",  # a poll stalls a worker, and the end waits for one
    "TUNE_GLOBAL_CHECKPOINT_S": "5",  # a killed sweep loses at most this much of its records
}
PRIVATE = {
    IS_PRIVATE: "1",
    "RAY_AUTH_MODE": "token",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too, this makes the node 127.0.0.1
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    "NCCL_SOCKET_IFNAME": "lo",
    "RAY_worker_niceness": "0",  # at Ray's 15, any other busy program starves the job
    # The object store spills to disk when it is full, so a small machine needs little.
    "RAY_DEFAULT_OBJECT_STORE_MAX_MEMORY_BYTES": str((os.cpu_count() or 1) << 30),
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
}
IN_WORKERS = {
    # Each task has one core. These libraries would take them all.
    "POLARS_MAX_THREADS": "1",
    "TOKENIZERS_PARALLELISM": "false",
    # Batches differ in shape, and the matrix library would keep a kernel and buffers for 1,024.
    "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "192",
    "LRU_CACHE_CAPACITY": "192",
    # Otherwise glibc hands each step's tensors back to the kernel, and faults them in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_ARENA_MAX": "2",
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
    # With Arrow's own allocator, an idle worker keeps all that its largest task needed.
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}


def is_private() -> bool:
    return IS_PRIVATE in os.environ


def _token() -> str:
    """Return the token that Ray would use for the user's own clusters, or else a random one."""
    file = Path(os.environ.get("RAY_AUTH_TOKEN_PATH") or Path.home() / ".ray" / "auth_token")
    stored = file.read_text().strip() if file.is_file() else ""
    return os.environ.get("RAY_AUTH_TOKEN") or stored or secrets.token_hex(32)


def private_environment() -> AbstractContextManager[None]:
    """Keep any Ray that starts in the block on loopback, behind a token."""
    # The token stays set afterwards: Ray aborts the process if its last threads find none.
    os.environ["RAY_AUTH_TOKEN"] = _token()
    return ray_private.environment(EVERYWHERE | PRIVATE)


def _start_private(stack: ExitStack, dashboard: bool, **options: Any) -> None:
    stack.enter_context(private_environment())
    # Ray's dashboard process, which runs even when the dashboard is off, asks cloud metadata
    # addresses where it is. Only this file in its home folder stops that.
    home = stack.enter_context(tempfile.TemporaryDirectory(prefix="newsdesk-"))
    Path(home, "ray_bootstrap_config.yaml").write_text("{}")
    afterwards = stack.enter_context(ExitStack())
    stack.callback(ray.shutdown)
    with ray_private.dashboard_at_home(home), mock.patch.dict(os.environ, IN_WORKERS):
        ray.init(address="local", include_dashboard=dashboard, **QUIET, **options)
    afterwards.enter_context(watchdog.watching(ray_private.started_processes()))


def _join(stack: ExitStack, address: str) -> None:
    if is_url(address):
        raise InputError(
            f"{address} takes jobs: ray job submit --address {address} -- newsdesk ..."
        )
    stack.enter_context(ray_private.environment(EVERYWHERE))
    stack.callback(ray.shutdown)
    try:
        ray.init(address=address, runtime_env={"env_vars": IN_WORKERS}, **QUIET)
    except ConnectionError as error:
        raise InputError(f"Cannot join the Ray cluster at {address}: {error}") from None


def _configure_libraries(stack: ExitStack) -> None:
    """Set up Ray Data and silence Ray's loggers, until the stack closes."""
    context = DataContext.get_current().copy()
    context.enable_progress_bars = context.print_on_execution_start = False
    context.execution_options.preserve_order = True
    # With reservations, the tasks that parse one big file run almost one at a time.
    context.op_resource_reservation_enabled = False
    # By default one task of a sort takes in 1 GB, and needs three times that.
    context.shuffle_input_batch_bytes = 64 << 20
    stack.enter_context(DataContext.current(context))
    for name in ("ray", "ray.data", "ray.train"):
        for handler in logging.getLogger(name).handlers:
            if isinstance(handler, logging.StreamHandler):
                stack.callback(handler.setLevel, handler.level)
                handler.setLevel(logging.CRITICAL)


@contextmanager
def session(
    address: str | None = None, dashboard: bool = False, **private_options: Any
) -> Iterator[None]:
    """Provide Ray for the length of the block. A Ray that is running is used, and left running.

    Args:
        address: A cluster to join, or `local` for a private Ray. By default it is RAY_ADDRESS,
            or else `local`.
        dashboard: Whether a private Ray starts its dashboard, on loopback.
        **private_options: Further arguments of `ray.init`, for a private Ray.
    """
    with ExitStack() as stack:
        if not ray.is_initialized():
            in_main_thread = threading.current_thread() is threading.main_thread()
            if in_main_thread:
                stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
            stack.enter_context(ray_private.raylet_messages_hidden())
            address = address or default_address() or "local"
            if address == "local":
                _start_private(stack, dashboard, **private_options)
            else:
                _join(stack, address)
            where = "on this machine" if address == "local" else f"at {address}"
            progress.say(f"Running on Ray {where}.")
            if in_main_thread:  # `kill` then cleans up just as Ctrl-C does
                signal.signal(signal.SIGTERM, signal.default_int_handler)
        _configure_libraries(stack)
        yield
