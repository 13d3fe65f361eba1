"""The API's docs. They need no CDN, work under a sub-path, and take a key."""

from collections.abc import Callable, Mapping
from functools import partial
from importlib.resources import files
from typing import Any

from fastapi import FastAPI, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.openapi.utils import get_openapi
from fastapi.responses import FileResponse

from serve.http.answers import answer

ASSETS = ("swagger-ui-bundle.js", "swagger-ui.css")
IN_PATHS = {"/rules/{name}": "example", "/users/{id}": "example-reader"}
ARTICLE = "example-1"
ABOUT = "The examples work from top to bottom, and they really change this server."

REC = {
    "/articles": {
        "articles": [
            {"id": ARTICLE, "title": "Harbor Falcons win the cup", "url": "https://example.org/1"},
            {"id": "example-2", "title": "Falcons sign a keeper", "attributes": {"paywall": False}},
        ]
    },
    "/events": {
        "events": [
            {
                "id": "1",
                "user": "example-reader",
                "shown": [ARTICLE, "example-2"],
                "clicked": [ARTICLE],
            }
        ]
    },
    "/recommend": {"user": "example-reader", "k": 3, "where": {"paywall": {"not": True}}},
    "/similar": {"article": ARTICLE, "k": 3},
    "/trending": {"hours": 24, "k": 3},
    "/score": {"history": [ARTICLE], "candidates": ["example-2"]},
    "/topics": {"titles": ["Harbor Falcons win the cup"]},
    "/rules/{name}": {"pin": 1, "articles": ["example-2"], "placement": "example"},
    "/deploy": {"model": "popular", "share": 0.1},
    "/promote": None,
    "/rollback": {},
}
"""A body for each route that takes one, in the order in which the docs list them."""


def keyword_examples(version: str) -> dict[str, Any]:
    return {
        "/generate": {"titles": ["Harbor Falcons win the cup"], "k": 3},
        "/deploy": {"model": f"store:{version}"},
        "/rollback": {"undo": 1},
    }


def _specification(app: FastAPI, examples: Mapping[str, Any]) -> dict[str, Any]:
    # The server's address is relative to the specification's, wherever a proxy puts that.
    spec = get_openapi(
        title=app.title, version="2", description=ABOUT, routes=app.routes, servers=[{"url": "."}]
    )
    spec["paths"] = {path: spec["paths"][path] for path in [*examples, *spec["paths"]]}
    for path, methods in spec["paths"].items():
        for operation in methods.values():
            if "requestBody" in operation:
                operation["requestBody"]["content"]["application/json"]["example"] = examples[path]
            for parameter in operation.get("parameters", ()):
                if parameter["in"] == "path":
                    parameter["example"] = IN_PATHS.get(path, ARTICLE)
    spec["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    return spec | {"security": [{"key": []}, {}]}


def add_docs(app: FastAPI, examples: Mapping[str, Any]) -> None:
    spec = _specification(app, examples)
    page = get_swagger_ui_html(
        openapi_url="openapi.json",
        title=app.title,
        swagger_js_url=ASSETS[0],
        swagger_css_url=ASSETS[1],
        swagger_favicon_url="data:,",
        swagger_ui_parameters={"validatorUrl": None, "tryItOutEnabled": True},
    )

    def serve(path: str, respond: Callable[[], Response]) -> None:
        app.add_route(path, lambda request: respond(), ["GET"], include_in_schema=False)

    serve("/docs", lambda: Response(page.body, media_type="text/html"))
    serve("/openapi.json", lambda: answer(spec))
    for name in ASSETS:
        serve(f"/{name}", partial(FileResponse, str(files("fastapi_offline") / "static" / name)))
