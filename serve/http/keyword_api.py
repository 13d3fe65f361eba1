"""The routes under /keywords."""

from fastapi import FastAPI, Response

from serve.access import Access
from serve.engines.keywords import Asked, KeywordEngine
from serve.http import docs
from serve.http.answers import answer
from serve.http.api import add_model_routes, per_engine
from serve.http.application import Api, Caller
from serve.http.messages import KeywordsRequest
from serve.http.results import KeywordResults
from serve.slot import Slot


def keyword_api(slot: Slot[KeywordEngine], access: Access) -> FastAPI:
    app = Api(access, title="Newsdesk keywords")
    generating = per_engine(KeywordEngine.generate, slot.settings)

    @app.busy_post("/generate", KeywordResults)
    async def generate(request: KeywordsRequest, caller: Caller) -> Response:
        """Each title's keywords, best first."""
        engine = slot.engine
        abstracts = request.abstracts or [None] * len(request.titles)
        found = await generating.ask((engine, Asked(request.titles, abstracts, request.k)))
        readable = map(engine.generator.can_read, request.titles)
        each = [{"keywords": k, "readable": r} for k, r in zip(found, readable, strict=True)]
        return answer({"results": each, "model": engine.version})

    add_model_routes(app, slot)
    docs.add_docs(app, docs.keyword_examples(slot.engine.version))
    return app
