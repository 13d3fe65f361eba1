"""The routes under /keywords."""

from fastapi import FastAPI, Response

from serve.engines import KeywordEngine
from serve.http.api import answer, new_api, per_engine
from serve.http.messages import KeywordResults, KeywordsRequest
from serve.slot import Slot


def keyword_api(slot: Slot[KeywordEngine], api_key: str | None) -> FastAPI:
    app = new_api("Newsdesk keywords", slot, api_key)
    generating = per_engine(KeywordEngine.generate)

    @app.post("/generate", response_model=KeywordResults)
    async def generate(request: KeywordsRequest) -> Response:
        """Each title's keywords, best first."""
        engine = slot.engine
        found = await generating.ask((engine, (request.titles, request.k)))
        return answer({"results": [{"keywords": each} for each in found], "model": engine.version})

    return app
