"""The routes under /rec."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import fastapi
import pyarrow as pa
from fastapi import FastAPI, HTTPException, Path, Response

from newsbase.errors import InputError
from newsrec.data import schema
from newsrec.data.context import context_text
from newsrec.data.times import zone
from newsrec.recommend.query import Asker, Query
from newsrec.signals.readers import Event, Reader
from serve.engines import RecEngine
from serve.http import messages as m
from serve.http.api import answer, new_api, per_engine
from serve.http.batcher import Batcher
from serve.slot import Slot
from serve.store import articles, events, readers
from serve.store.database import UNAVAILABLE

STORE_PATIENCE = 2.0
"""Seconds for which a score waits for the store before it does without."""
IdInPath = Annotated[str, Path(max_length=200, pattern=m.ID)]


def rec_api(slot: Slot[RecEngine], api_key: str | None) -> FastAPI:
    app = new_api("Newsdesk recommendations", slot, api_key)
    database, timezone = slot.database, zone(slot.settings.timezone)
    scoring, recommending = per_engine(RecEngine.score), per_engine(RecEngine.recommend)

    def record(requests: list[list[Event]]) -> list[None]:
        events.record(database, [event for request in requests for event in request])
        return [None] * len(requests)

    recording = Batcher(record)  # concurrent requests share a commit

    async def from_store(function: Callable[..., Any], *arguments: object) -> Any:
        if not slot.store_is_up:
            raise TimeoutError
        return await asyncio.wait_for(asyncio.to_thread(function, *arguments), STORE_PATIENCE)

    async def prepared(
        engine: RecEngine, request: m.Reader, more: Sequence[str] = ()
    ) -> tuple[Reader | None, bool]:
        """Return the stored reader, with the articles loaded, and whether the store failed."""
        reader, history = None, request.history or []
        try:
            if request.user is not None:
                reader = await from_store(readers.get, database, request.user, m.MAX_LIST)
                history = [article for article, _ in reader.reads]
            if lacking := engine.lacking([*history, *more]):
                await from_store(engine.fetch, lacking)
        except (TimeoutError, *UNAVAILABLE):
            return reader, True
        return reader, False

    @app.post("/score", response_model=m.Scores)
    async def score(request: m.ScoreRequest) -> Response:
        """Scores in candidate order; null for an unknown id."""
        engine = slot.engine
        reader, degraded = await prepared(engine, request, request.candidates)
        asker = Asker(user=reader, **request.model_dump(exclude={"user", "candidates"}))
        scores = await scoring.ask((engine, (asker, request.candidates)))
        asked = dict.fromkeys([*request.candidates, *(request.history or ())])
        unknown = engine.recommender.unknown(asked)
        return answer(
            {"scores": scores, "unknown": unknown, "model": engine.version, "degraded": degraded}
        )

    @app.post("/recommend", response_model=m.Recommendations)
    async def recommend(request: m.RecommendRequest) -> Response:
        """The best unread articles of the window, one per story."""
        engine = slot.engine
        reader, degraded = await prepared(engine, request)
        query = Query(user=reader, **request.model_dump(exclude={"user"}))
        items = await recommending.ask((engine, query))
        return answer({"items": items, "model": engine.version, "degraded": degraded})

    @app.post("/events")
    async def post_events(request: m.EventsRequest) -> m.Stored:
        """Record what was shown, clicked and dismissed. Sending an event again changes nothing."""
        found = []
        for e in request.events:
            time, context = m.moment(e.time, timezone), context_text(e.placement, e.context)
            if e.shown or e.clicked:
                found.append(Event(e.id, e.user, time, e.shown, e.clicked, context=context))
        await recording.ask(found)
        if dismissed := {(e.user, article) for e in request.events for article in e.dismissed}:
            await asyncio.to_thread(readers.dismiss, database, dismissed)
        return m.Stored(stored=len(request.events))

    @app.post("/articles", response_model=m.StoredArticles)
    def post_articles(request: m.ArticlesRequest) -> Response:
        """Add or replace articles. The topic is predicted where it is missing."""
        if len({article.id for article in request.articles}) < len(request.articles):
            raise InputError("Two of the articles have the same id.")
        rows = [
            {
                **a.model_dump(),
                "topic": a.topic or None,
                "published": a.published and m.moment(a.published, timezone),
            }
            for a in request.articles
        ]
        engine, table = slot.engine, pa.Table.from_pylist(rows, schema.ARTICLES)
        listed = engine.listed(table)  # first, so that other replicas find the vectors cached
        articles.put(database, table, [m.moment(None, timezone)] * len(table), posted=True)
        slot.engine.follow()
        return answer({"stored": len(table), "articles": listed})

    @app.get("/articles", response_model=m.Articles)
    def search(
        q: Annotated[str, fastapi.Query(max_length=200, pattern=m.TEXT)] = "",
        limit: Annotated[int, fastapi.Query(ge=1, le=100)] = 20,
    ) -> Response:
        """The newest articles whose title holds every word of `q`."""
        return answer({"articles": slot.engine.listed(articles.search(database, q, limit))})

    @app.delete("/articles/{id:path}", responses={404: {"description": "No such article"}})
    def delete_article(id: IdInPath) -> m.Deleted:
        """It is not recommended again unless it is posted again."""
        if not articles.delete(database, id):
            raise HTTPException(404, "There is no such article.")
        slot.engine.follow()
        return m.Deleted(deleted=id)

    @app.delete("/users/{id:path}")
    def erase_user(id: IdInPath) -> m.Deleted:
        """Erase the reader's events and history."""
        readers.erase(database, id)
        return m.Deleted(deleted=id)

    @app.post("/topics")
    def topics(request: m.TitlesRequest) -> m.PredictedTopics:
        """The predicted topic of each title."""
        engine = slot.engine
        return m.PredictedTopics(
            topics=engine.recommender.topics(request.titles), model=engine.version
        )

    return app
