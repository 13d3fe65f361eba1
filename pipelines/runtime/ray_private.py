"""Every private name of Ray that Newsdesk uses. Check this file first when Ray is upgraded."""

import os
import site
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any
from unittest import mock

import ray
from ray._private import ray_constants, worker
from ray._private.node import Node
from ray._raylet import AuthenticationTokenLoader, Config  # type: ignore[attr-defined]

if TYPE_CHECKING:
    from ray.data import Dataset

READ_ON_IMPORT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "ENABLE_RAY_CLUSTER",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "RAY_ENABLE_UV_RUN_RUNTIME_ENV",
    "RAY_DEFAULT_OBJECT_STORE_MAX_MEMORY_BYTES": "DEFAULT_OBJECT_STORE_MAX_MEMORY_BYTES",
}
"""Environment variables that Ray reads only once, and the constants in which it keeps them."""


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables for the block, and have Ray obey them although it is imported."""
    constants = {READ_ON_IMPORT[k]: int(v) for k, v in variables.items() if k in READ_ON_IMPORT}
    try:
        with (
            mock.patch.dict(os.environ, variables),
            mock.patch.dict(vars(ray_constants), constants),
        ):
            Config.initialize("")
            AuthenticationTokenLoader.instance().reset_cache()
            yield
    finally:
        Config.initialize("")


def dashboard_at_home(home: str) -> AbstractContextManager[Any]:
    """Give the dashboard process of a Ray that starts in the block another home folder."""
    start_api_server = Node.start_api_server

    def start(node: Node, **arguments: Any) -> None:
        # A user-level install of Python packages is found through the real home.
        with mock.patch.dict(os.environ, HOME=home, PYTHONUSERBASE=site.getuserbase()):
            start_api_server(node, **arguments)

    return mock.patch.object(Node, "start_api_server", start)


def raylet_messages_hidden() -> AbstractContextManager[Any]:
    """Keep the raylet's advice off the terminal, as `log_to_driver` does not. Its logs have it."""
    return mock.patch.object(worker, "_worker_logs_enabled", False)


def outside_placement_group() -> AbstractContextManager[Any]:
    """Keep the tasks that start in the block out of this worker's placement group.

    A trial of Tune has a group without cores. Ray Data puts its tasks elsewhere, except those that
    shuffle a small block, which then cannot be scheduled.
    """
    return mock.patch.object(worker.Worker, "should_capture_child_tasks_in_placement_group", False)


def metrics_options(port: int | None) -> dict[str, Any]:
    """Return the arguments of `ray.init` that export Prometheus metrics on the port."""
    return {"_metrics_export_port": port}


def started_processes() -> list[int]:
    """Return the ids of the processes that `ray.init` started."""
    started = worker._global_node.all_processes.values()  # type: ignore[attr-defined]
    return [each.process.pid for group in started for each in group]


def keep_serve_on_loopback() -> None:
    """Bind each replica's gRPC port and HAProxy's metrics to loopback, in this process."""
    from ray.serve._private import haproxy, replica

    add_port, start = replica.add_port_to_grpc_server, haproxy.start_metrics_wsgi_server
    replica.add_port_to_grpc_server = lambda server, address: add_port(server, "127.0.0.1:0")
    haproxy.start_metrics_wsgi_server = partial(start, addr="127.0.0.1")


def edit_haproxy_config(replacements: Mapping[str, str]) -> None:
    """Replace parts of the template from which this process would write HAProxy's config."""
    from ray.serve._private import haproxy

    for old, new in replacements.items():
        if old not in haproxy.HAPROXY_CONFIG_TEMPLATE:
            raise RuntimeError(f"Ray's template for HAProxy no longer has: {old}")
        haproxy.HAPROXY_CONFIG_TEMPLATE = haproxy.HAPROXY_CONFIG_TEMPLATE.replace(old, new)


def without_empty_blocks(materialized: "Dataset") -> "Dataset":
    """Drop the empty blocks, unless all are empty."""
    blocks = [
        (reference, metadata.num_rows)
        for bundle in materialized.iter_internal_ref_bundles()
        for reference, metadata in zip(bundle.block_refs, bundle.metadata, strict=True)
    ]
    filled = [reference for reference, rows in blocks if rows]
    return ray.data.from_arrow_refs(filled) if 0 < len(filled) < len(blocks) else materialized
