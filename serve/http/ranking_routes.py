"""The routes that score and recommend."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from fastapi import Response

from newsrec.recommend.query import Asker, Query
from newsrec.recommend.recommender import Draft, Recommendation
from newsrec.signals.readers import Reader
from serve.engines.rec import RecEngine
from serve.http import messages as m
from serve.http.answers import answer
from serve.http.api import per_engine
from serve.http.application import Api
from serve.http.batcher import Batcher
from serve.slot import Slot
from serve.store import readers
from serve.store.database import SILENCE, Unavailable

FETCH_SECONDS = 30
"""How long a request waits for old articles, which may have to be encoded."""


def _explain(drafts: list[Draft]) -> list[list[Recommendation]]:
    return [draft.explained() for draft in drafts]


def _fetch(engine: RecEngine, wanted: list[set[str | int]]) -> list[None]:
    engine.mirror.fetch(set().union(*wanted))
    return [None] * len(wanted)


def add_ranking_routes(app: Api, slot: Slot[RecEngine]) -> None:
    settings, room = slot.settings, slot.settings.most_waiting
    scoring = per_engine(RecEngine.score, settings, in_thread=False)
    recommending = per_engine(RecEngine.recommend, settings, in_thread=False)
    explaining = Batcher(_explain, 1, room)
    reading = Batcher(partial(readers.get, slot.database), room, room, SILENCE)
    fetching = per_engine(_fetch, settings, deadline=FETCH_SECONDS)

    async def prepared(
        engine: RecEngine, request: m.Reader, candidates: Sequence[str] = ()
    ) -> tuple[Reader | None, bool]:
        """Return the stored reader, with the articles loaded, and whether the store failed."""
        reader, ids = None, [*(request.history or ()), *candidates]
        try:
            if request.user is not None:
                reader = await reading.ask(request.user)
            for _ in range(2):  # if some clicks turn out to be unknown, older ones count
                if not (lacking := engine.lacking(reader, ids)):
                    break
                await fetching.ask((engine, lacking))
        except Unavailable:
            return reader, True
        return reader, False

    @app.busy_post("/recommend", m.Recommendations)
    async def recommend(request: m.RecommendRequest) -> Response:
        """The best unread articles of the window, one per story."""
        engine = slot.engine
        reader, degraded = await prepared(engine, request)
        fields: dict[str, Any] = vars(request) | {"user": reader}
        query = Query(**fields)
        draft = await recommending.ask((engine, query))
        return answer(
            {
                "items": await explaining.ask(draft) if request.explain else draft.items,
                "unknown_topics": engine.recommender.catalogue.unknown_topics(query.named_topics()),
                "model": engine.version,
                "degraded": degraded,
            }
        )

    @app.busy_post("/score", m.Scores)
    async def score(request: m.ScoreRequest) -> Response:
        """Scores in candidate order; null for an unknown id."""
        engine, candidates = slot.engine, request.candidates
        reader, degraded = await prepared(engine, request, candidates)
        asker = Asker(
            history=request.history,
            user=reader,
            placement=request.placement,
            context=request.context,
        )
        scores = await scoring.ask((engine, (asker, candidates)))
        unknown = [each for each, score in zip(candidates, scores, strict=True) if score is None]
        unknown = list(dict.fromkeys(unknown + engine.recommender.unknown(request.history or ())))
        return answer(
            {"scores": scores, "unknown": unknown, "model": engine.version, "degraded": degraded}
        )
