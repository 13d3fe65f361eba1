"""The routes that add, find and delete articles."""

import json
from contextlib import suppress
from datetime import tzinfo
from typing import Annotated, Any

import fastapi
from fastapi import FastAPI, HTTPException, Response

from newsbase.errors import InputError
from newsbase.io.times import zone
from newsrec.data.records import AS_JSON, to_datetime, to_milliseconds
from serve.access import Role
from serve.engines.rec import RecEngine
from serve.http import messages as m
from serve.http import results
from serve.http.answers import answer
from serve.http.application import Caller
from serve.slot import Slot
from serve.store import articles
from serve.store.changes import Diverged
from serve.store.database import Unavailable

NO_SUCH_ARTICLE: dict[int | str, dict[str, Any]] = {404: {"description": "No such article"}}


def _as_stored(article: m.PostedArticle, id: str, timezone: tzinfo) -> dict[str, Any]:
    """Return the fields that were given."""
    given: dict[str, Any] = article.model_dump(exclude_unset=True) | {"id": id}
    for name, value in given.items():
        if value is not None and name in articles.TIMES:
            given[name] = m.time_of(value, timezone, f"Article '{article.id}'", may_be_future=True)
        elif value is not None and name in AS_JSON:
            given[name] = json.dumps(value)
        elif name == "topic":
            given[name] = value or None
    return given


def add_article_routes(app: FastAPI, slot: Slot[RecEngine]) -> None:
    database, timezone = slot.database, zone(slot.settings.timezone)

    def cleaned(id: str) -> str:
        return m.cleaned([id], slot.settings)[0]

    def under_embargo(rows: list[dict[str, Any]]) -> list[str]:
        return [row["id"] for row in rows if articles.is_embargoed(row["published"])]

    def catch_up() -> None:
        """Let this replica's next answer reflect a write. If it cannot, it will by itself soon."""
        with suppress(Diverged, Unavailable):
            slot.engine.mirror.follow()

    @app.post("/articles", response_model=results.StoredArticles)
    def post_articles(request: m.ArticlesRequest, caller: Caller) -> Response:
        """Add or correct articles. The topic is predicted where it is missing."""
        given = {cleaned(a.id): _as_stored(a, cleaned(a.id), timezone) for a in request.articles}
        if len(given) < len(request.articles):
            raise InputError("Two of the articles have the same id.")
        now, posted = to_milliseconds(None), list(given.values())
        rows = articles.as_they_would_be(database, posted, now)
        listed = slot.engine.listed(rows)  # first, so that other replicas find the vectors cached
        articles.put(database, posted, [now] * len(posted), posted=True)
        catch_up()
        embargoed = under_embargo(rows)
        if caller < Role.ADMIN:  # it gets back no hidden title that it has not just sent
            listed = [e for e in listed if e["id"] not in embargoed or "title" in given[e["id"]]]
        return answer({"stored": len(rows), "articles": listed, "embargoed": embargoed})

    @app.get("/articles", response_model=results.FoundArticles)
    def search(
        caller: Caller,
        q: Annotated[str, fastapi.Query(max_length=200, pattern=m.TEXT)] = "",
        limit: Annotated[int, fastapi.Query(ge=1, le=100)] = 20,
        offset: Annotated[int, fastapi.Query(ge=0, le=100_000)] = 0,
    ) -> Response:
        """The articles whose title holds every word of `q`: whole words first, then the newest."""
        found, total = articles.search(
            database, q, range(offset, offset + limit), caller == Role.ADMIN
        )
        rows = [row._asdict() for row in found]
        listed = {"articles": slot.engine.listed(rows), "embargoed": under_embargo(rows)}
        return answer(listed | {"total": total})

    @app.get("/articles/{id:path}", response_model=results.StoredArticle, responses=NO_SUCH_ARTICLE)
    def get_article(id: m.IdInPath, caller: Caller) -> Response:
        """The article as it is stored. Only the admin key gets one that is under embargo."""
        rows = [row for row in articles.get(database, [cleaned(id)]) if not row.deleted]
        if not rows or (articles.is_embargoed(rows[0].published) and caller < Role.ADMIN):
            raise HTTPException(404, "There is no such article.")
        return answer(articles.described(rows[0]))

    @app.delete("/articles/{id:path}", responses=NO_SUCH_ARTICLE)
    def delete_article(id: m.IdInPath) -> results.Deleted:
        """It is not recommended again unless it is posted again. It stays in histories."""
        if not articles.delete(database, cleaned(id)):
            raise HTTPException(404, "There is no such article.")
        catch_up()
        return results.Deleted(deleted=id)

    @app.get("/feeds", response_model=results.Feeds)
    async def feeds() -> Response:
        """How this replica's last poll of each feed went."""
        states = [
            {"feed": feed.name, "read": feed.read and to_datetime(feed.read), "error": feed.error}
            for feed in slot.engine.feeds
        ]
        return answer({"feeds": states})

    @app.post("/topics")
    def topics(request: m.TitlesRequest) -> results.PredictedTopics:
        """The predicted topic of each title."""
        engine = slot.engine
        found = engine.recommender.topics(request.titles)
        readable = [topic is not None for topic in found]
        return results.PredictedTopics(topics=found, readable=readable, model=engine.version)
