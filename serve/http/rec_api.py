"""The application under /rec."""

from fastapi import FastAPI

from serve.access import Access
from serve.engines.rec import RecEngine
from serve.http import docs
from serve.http.api import add_model_routes
from serve.http.application import Api
from serve.http.article_routes import add_article_routes
from serve.http.limiter import Limiter
from serve.http.ranking_routes import add_ranking_routes
from serve.http.reader_routes import add_reader_routes
from serve.http.rule_routes import add_rule_routes
from serve.http.stats_routes import add_stats_routes
from serve.slot import Slot


def rec_api(slot: Slot[RecEngine], access: Access) -> FastAPI:
    limiter = Limiter(slot.settings.site_rate, slot.settings.public_proxies)
    app = Api(access, limiter, title="Newsdesk recommendations")
    # Serve looks each request up among the routes, in order, so the busiest come first.
    add_ranking_routes(app, slot)
    add_reader_routes(app, slot)
    add_article_routes(app, slot)
    add_rule_routes(app, slot)
    add_stats_routes(app, slot)
    add_model_routes(app, slot)
    docs.add_docs(app, docs.REC)
    return app
