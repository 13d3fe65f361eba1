"""The routes that add, find and delete articles."""

import json
from contextlib import suppress
from datetime import tzinfo
from typing import Annotated, Any

import fastapi
from fastapi import FastAPI, HTTPException, Response

from newsbase.errors import InputError
from newsrec.data.records import to_milliseconds
from newsrec.data.times import zone
from serve.engines.rec import RecEngine
from serve.http import messages as m
from serve.http.answers import answer
from serve.slot import Slot
from serve.store import articles
from serve.store.changes import Diverged
from serve.store.database import Unavailable

NO_SUCH_ARTICLE: dict[int | str, dict[str, Any]] = {404: {"description": "No such article"}}


def _as_stored(article: m.PostedArticle, timezone: tzinfo) -> dict[str, Any]:
    """Return the fields that were given."""
    given = article.model_dump(exclude_unset=True)
    for name, value in given.items():
        if value is not None and name in articles.TIMES:
            given[name] = m.time_of(value, timezone, f"Article '{article.id}'", may_be_future=True)
        elif value is not None and name in articles.AS_JSON:
            given[name] = json.dumps(value)
        elif name == "topic":
            given[name] = value or None
    return given


def add_article_routes(app: FastAPI, slot: Slot[RecEngine]) -> None:
    database, timezone = slot.database, zone(slot.settings.timezone)

    def catch_up() -> None:
        """Let this replica's next answer reflect a write. If it cannot, it will by itself soon."""
        with suppress(Diverged, Unavailable):
            slot.engine.mirror.follow()

    @app.post("/articles", response_model=m.StoredArticles)
    def post_articles(request: m.ArticlesRequest) -> Response:
        """Add or correct articles. The topic is predicted where it is missing."""
        given = {article.id: _as_stored(article, timezone) for article in request.articles}
        if len(given) < len(request.articles):
            raise InputError("Two of the articles have the same id.")
        now, posted = to_milliseconds(None), list(given.values())
        rows = articles.as_they_would_be(database, posted, now)
        listed = slot.engine.listed(rows)  # first, so that other replicas find the vectors cached
        articles.put(database, posted, [now] * len(posted), posted=True)
        catch_up()
        now = to_milliseconds(None)
        embargoed = [row["id"] for row in rows if (row["published"] or 0) > now]
        return answer({"stored": len(rows), "articles": listed, "embargoed": embargoed})

    @app.get("/articles", response_model=m.Articles)
    def search(
        q: Annotated[str, fastapi.Query(max_length=200, pattern=m.TEXT)] = "",
        limit: Annotated[int, fastapi.Query(ge=1, le=100)] = 20,
    ) -> Response:
        """The newest articles whose title holds every word of `q`."""
        rows = [row._asdict() for row in articles.search(database, q, limit)]
        return answer({"articles": slot.engine.listed(rows)})

    @app.get("/articles/{id:path}", response_model=m.StoredArticle, responses=NO_SUCH_ARTICLE)
    def get_article(id: m.IdInPath) -> Response:
        """The article as it is stored, even under embargo."""
        if not (rows := articles.get(database, [id])) or rows[0].deleted:
            raise HTTPException(404, "There is no such article.")
        return answer(articles.described(rows[0]))

    @app.delete("/articles/{id:path}", responses=NO_SUCH_ARTICLE)
    def delete_article(id: m.IdInPath) -> m.Deleted:
        """It is not recommended again unless it is posted again. It stays in histories."""
        if not articles.delete(database, id):
            raise HTTPException(404, "There is no such article.")
        catch_up()
        return m.Deleted(deleted=id)

    @app.post("/topics")
    def topics(request: m.TitlesRequest) -> m.PredictedTopics:
        """The predicted topic of each title."""
        engine = slot.engine
        return m.PredictedTopics(
            topics=engine.recommender.topics(request.titles), model=engine.version
        )
