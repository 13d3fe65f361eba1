"""Starting a private Ray on this machine, or joining a cluster.

Ray reads much of its configuration when it is imported. So this module imports it late, and the
stages are imported only inside a session.
"""

import logging
import os
import secrets
import signal
import site
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest import mock

from newsbase.errors import InputError

EMBEDDED = "NEWSDESK_EMBEDDED"

EVERYWHERE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # else `uv run` uploads the current folder
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.2",  # each checkpoint waits for this poll
    "TUNE_GLOBAL_CHECKPOINT_S": "5",  # a killed sweep loses at most this much of its records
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


def configure_embedded() -> None:
    """Keep Ray on loopback, behind a token. This must run before Ray is imported."""
    if EMBEDDED in os.environ:
        return
    if "ray" in sys.modules:
        raise RuntimeError("Open the session before importing ray or a pipeline stage.")
    os.environ.update(EVERYWHERE)
    os.environ.update(
        {
            EMBEDDED: "1",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too: the node is 127.0.0.1
            "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
            "NCCL_SOCKET_IFNAME": "lo",
            "RAY_worker_niceness": "0",  # at Ray's 15, any other busy program starves the job
            # The object store spills to disk when it is full, so a small machine needs little.
            "RAY_DEFAULT_OBJECT_STORE_MAX_MEMORY_BYTES": str((os.cpu_count() or 1) << 30),
            "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": os.environ.get("RAY_AUTH_TOKEN") or secrets.token_hex(32),
        }
    )


def is_embedded() -> bool:
    return EMBEDDED in os.environ


def kill_actors(class_name: str) -> None:
    """This job's own, where a Ray library keeps the handles to itself."""
    import ray

    worker: Any = ray._private.worker.global_worker
    for name, actor in ray._private.state.actors(job_id=worker.current_job_id).items():
        if actor["ActorClassName"] == class_name and actor["State"] != "DEAD":
            with suppress(ValueError):  # another process of the job made it
                worker.core_worker.kill_actor(ray.ActorID.from_hex(name), True)


def _start_embedded(stack: ExitStack, **options: Any) -> None:
    import ray
    from ray._private.node import Node

    # Ray's dashboard process, which runs even when the dashboard is off, asks cloud metadata
    # addresses where it is. Only this file in its home folder stops that.
    home = stack.enter_context(tempfile.TemporaryDirectory(prefix="newsdesk-"))
    Path(home, "ray_bootstrap_config.yaml").write_text("{}")
    start_api_server = Node.start_api_server

    def start_at_home(node: Node, **arguments: Any) -> None:
        # A user-level install of Python packages is found through the real home.
        with mock.patch.dict(os.environ, HOME=home, PYTHONUSERBASE=site.getuserbase()):
            start_api_server(node, **arguments)

    stack.callback(ray.shutdown)
    with (
        mock.patch.object(Node, "start_api_server", start_at_home),
        mock.patch.dict(os.environ, IN_WORKERS),
    ):
        ray.init(address="local", **{"include_dashboard": False, **options})


def _join(stack: ExitStack, address: str, **options: Any) -> None:
    import ray

    stack.callback(ray.shutdown)
    try:
        ray.init(address=address, runtime_env={"env_vars": IN_WORKERS}, **options)
    except ConnectionError as error:
        raise InputError(f"Cannot join the Ray cluster at {address}: {error}") from None


def _configure_libraries() -> None:
    import ray.data
    import ray.train

    # This also keeps the raylet's advice off the terminal. It stays in the logs.
    ray._private.worker._worker_logs_enabled = False
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    context.execution_options.preserve_order = True
    # With reservations, the tasks that parse one big file run almost one at a time.
    context.op_resource_reservation_enabled = False
    # By default one task of a sort takes in 1 GB, and needs three times that.
    context.shuffle_input_batch_bytes = 64 << 20
    for name in ("ray", "ray.data", "ray.train"):
        for handler in logging.getLogger(name).handlers:
            if isinstance(handler, logging.StreamHandler):
                handler.setLevel(logging.CRITICAL)


@contextmanager
def session(address: str | None = None, **embedded_options: Any) -> Iterator[None]:
    """Ray for the length of the block. Inside a session or a Ray task, that Ray is used."""
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        _configure_libraries()
        yield
        return
    address = address or os.environ.get("RAY_ADDRESS")
    quiet = {"log_to_driver": False, "logging_level": logging.CRITICAL}
    with ExitStack() as stack:
        if address and address != "local":
            os.environ.update(EVERYWHERE)
            _join(stack, address, **quiet)
        else:
            configure_embedded()
            _start_embedded(stack, **quiet, **embedded_options)
        if threading.current_thread() is threading.main_thread():
            # `kill` then cleans up just as Ctrl-C does.
            before = signal.signal(signal.SIGTERM, signal.default_int_handler)
            stack.callback(signal.signal, signal.SIGTERM, before)
        _configure_libraries()
        yield
