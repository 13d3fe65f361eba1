"""The three Serve applications. `rec`, `keywords` and `console` are what a config file names."""

import gc
import os
from typing import Any

import torch
from fastapi import FastAPI
from ray import serve
from ray.serve import Application, metrics
from ray.serve.config import AutoscalingConfig, BackpressureConfig

from newsbase.errors import InputError
from newsbase.reading import Reading
from serve import bootstrap
from serve.access import Access
from serve.console.app import console_api
from serve.engines import ENGINES
from serve.http.guard import MANY_UPLOADS
from serve.http.keyword_api import keyword_api
from serve.http.rec_api import rec_api
from serve.monitor import METRICS
from serve.settings import API_KEY, STORE, ServeSettings
from serve.slot import Slot
from serve.store.database import Database

APIS: dict[str, Any] = {"rec": rec_api, "keywords": keyword_api}
QUEUES = 6
"""A replica limits each sort of request by itself. Serve's one limit must leave room for them all,
or writes that wait for a stuck store would take the places of scores."""
QUIET = {"enable_access_log": False}  # a path can hold a reader's id


class Replica:
    """One replica. It holds the model itself, since a hop to another deployment halves the rate."""

    def __init__(self, kind: str, store: str, access: Access, settings: ServeSettings) -> None:
        if not settings.replica_gpus:  # Ray leaves all visible to a process that reserves none
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        torch.set_num_threads(max(int(settings.replica_cpus), 1))
        self._serving = metrics.Gauge(
            "newsdesk_model", "1 for the version being served", ("version",)
        )
        self._counters = {
            n: metrics.Counter(f"newsdesk_{n}", text, ("model",)) for n, text in METRICS.items()
        }
        self._version = ""
        self._slot = Slot(ENGINES[kind], Database(store), settings, self._announce)
        self._api: FastAPI = APIS[kind](self._slot, access)
        gc.set_threshold(50_000)  # at Python's 700, a batch of events is searched again and again

    def _announce(self, version: str) -> None:
        if self._version:
            self._serving.set(0, {"version": self._version})
        self._version = version
        self._serving.set(1, {"version": version})

    def check_health(self) -> None:
        self._announce(self._version)  # Ray stops exporting a gauge that is not set again
        for (metric, model), amount in self._slot.monitor.drain().items():
            self._counters[metric].inc(amount, {"model": model})

    def __serve_build_asgi_app__(self) -> FastAPI:
        return self._api


def application(kind: str, store: str, access: Access, settings: ServeSettings) -> Application:
    """Return the application of one kind. It serves whichever model the store names."""
    deployment = serve.deployment(
        serve.ingress()(Replica),
        name=kind,
        ray_actor_options={"num_cpus": settings.replica_cpus, "num_gpus": settings.replica_gpus},
        max_ongoing_requests=QUEUES * settings.most_waiting + 2 * MANY_UPLOADS,
        max_queued_requests=settings.max_queued,
        backpressure_config=BackpressureConfig(status_code=429, retry_after_s=1),
        autoscaling_config=AutoscalingConfig(
            min_replicas=settings.min_replicas,
            max_replicas=settings.max_replicas,
            target_ongoing_requests=settings.target_requests,
            upscale_delay_s=settings.upscale_delay,
            downscale_delay_s=settings.downscale_delay,
            metrics_interval_s=1,
            look_back_period_s=4,
        ),
        health_check_period_s=2,  # a dead replica is replaced only once this has noticed
        logging_config=QUIET,
    )
    return deployment.bind(kind, store, access, settings)


def console_application(access: Access, demo_store: str | None = None) -> Application:
    """Return the application at /: the console, the script, and with a store the demo site."""

    def build() -> FastAPI:
        return console_api(access, Database(demo_store) if demo_store else None)

    options: dict[str, Any] = {"ray_actor_options": {"num_cpus": 0}, "logging_config": QUIET}
    options["max_ongoing_requests"] = 2 * MANY_UPLOADS
    return serve.deployment(serve.ingress(build)(), name="console", **options).bind()


def _from_environment() -> tuple[str, Database, Access]:
    if not os.environ.get(API_KEY):
        raise InputError(f"On a cluster the API needs a key. Set {API_KEY} on its machines.")
    if not (store := os.environ.get(STORE, "")).startswith("postgres"):
        raise InputError(f"Machines cannot share SQLite. Set {STORE} to a postgresql:// URL.")
    return store, (database := Database(store)), Access.of(database)


def _from_config(kind: str, arguments: dict[str, Any]) -> Application:
    values, (store, database, access) = dict(arguments), _from_environment()
    if not (model := values.pop("model", None)):
        raise InputError(f"The {kind} application needs the argument 'model'.")
    sources = bootstrap.several(values.pop("articles", None)) if kind == "rec" else []
    reading = Reading(attributes=values.pop("attributes", ()))
    settings = bootstrap.with_feeds(ServeSettings.parse(values), sources)
    bootstrap.add_model(database, kind, model, print)
    if kind == "rec":
        bootstrap.add_sources(database, sources, reading, settings)
        bootstrap.encode_window(database, settings)
    return application(kind, store, access, settings)


def rec(arguments: dict[str, Any]) -> Application:
    return _from_config("rec", arguments)


def keywords(arguments: dict[str, Any]) -> Application:
    return _from_config("keywords", arguments)


def console(arguments: dict[str, Any]) -> Application:
    return console_application(_from_environment()[2])
