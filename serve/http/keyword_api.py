"""The routes under /keywords."""

from fastapi import FastAPI, Response

from serve.engines.keywords import KeywordEngine
from serve.http.answers import answer
from serve.http.api import add_model_routes, per_engine
from serve.http.application import Api
from serve.http.messages import KeywordResults, KeywordsRequest
from serve.slot import Slot


def keyword_api(slot: Slot[KeywordEngine], api_key: str | None) -> FastAPI:
    app = Api(api_key, title="Newsdesk keywords")
    generating = per_engine(KeywordEngine.generate, slot.settings)

    @app.busy_post("/generate", KeywordResults)
    async def generate(request: KeywordsRequest) -> Response:
        """Each title's keywords, best first."""
        engine = slot.engine
        found = await generating.ask((engine, (request.titles, request.k)))
        return answer({"results": [{"keywords": each} for each in found], "model": engine.version})

    add_model_routes(app, slot)
    return app
