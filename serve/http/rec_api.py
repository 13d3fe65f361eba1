"""The application under /rec."""

from fastapi import FastAPI

from serve.engines.rec import RecEngine
from serve.http.api import add_model_routes
from serve.http.application import Api
from serve.http.article_routes import add_article_routes
from serve.http.ranking_routes import add_ranking_routes
from serve.http.reader_routes import add_reader_routes
from serve.slot import Slot


def rec_api(slot: Slot[RecEngine], api_key: str | None) -> FastAPI:
    app = Api(api_key, title="Newsdesk recommendations")
    # Serve looks each request up among the routes, in order, so the busiest come first.
    for add_routes in add_ranking_routes, add_reader_routes, add_article_routes, add_model_routes:
        add_routes(app, slot)
    return app
