"""The routes that score and recommend."""

import time
from functools import partial
from typing import Any

from fastapi import Response

from newsrec.recommend.edition import UnknownArticle
from newsrec.recommend.items import Draft, Recommendation
from newsrec.recommend.query import Asker, Query
from newsrec.recommend.rules import LONGEST_LIST
from serve.access import Forbidden, Role
from serve.engines.rec import RecEngine
from serve.http import messages as m
from serve.http import results
from serve.http.answers import answer
from serve.http.api import per_engine
from serve.http.application import Api, Caller
from serve.http.batcher import Batcher
from serve.http.cursors import cursor_of, keys_in
from serve.list_ids import TRENDING, Origin, new_list_id
from serve.slot import Slot
from serve.store import readers
from serve.store.database import SILENCE, Unavailable

FETCH_SECONDS = 30
"""How long a request waits for old articles, which may have to be encoded."""
FILTERS = ("topics", "exclude_topics", "per_topic", "max_age_hours", "where")
"""The fields that a query takes from a request as they are."""
SITE_FILTERS = 1_000


def _explain(drafts: list[Draft]) -> list[list[Recommendation]]:
    return [draft.explained() for draft in drafts]


def _fetch(engine: RecEngine, wanted: list[set[str | int]]) -> list[None]:
    engine.mirror.fetch(set().union(*wanted))
    return [None] * len(wanted)


def _check_for_site(request: m.RecommendRequest) -> None:
    """Refuse what is slow enough to let one caller of the public key keep a replica busy."""
    if request.explain:
        raise Forbidden("The site key gets no reasons.")
    if len(request.history or ()) > m.MAX_SITE_LIST:
        raise Forbidden(f"With the site key, a history has at most {m.MAX_SITE_LIST} ids.")
    if len(str([request.where, request.topics, request.exclude_topics])) > SITE_FILTERS:
        raise Forbidden(f"With the site key, filters have at most {SITE_FILTERS:,} characters.")


def add_ranking_routes(app: Api, slot: Slot[RecEngine]) -> None:
    settings, room = slot.settings, slot.settings.most_waiting
    scoring = per_engine(RecEngine.score, settings, in_thread=False)
    listing = per_engine(RecEngine.recommend, settings, in_thread=False)
    explaining = Batcher(_explain, 1, room)
    reading = Batcher(partial(readers.get, slot.database), room, room, SILENCE)
    fetching = per_engine(_fetch, settings, deadline=FETCH_SECONDS)

    async def prepared(
        engine: RecEngine, request: m.Reader, user: str | None, ids: list[str]
    ) -> tuple[dict[str, Any], bool]:
        """Load a request's articles. Return the fields of its `Asker`, and if the store failed."""
        history, reader, degraded = m.cleaned(request.history or [], settings), None, False
        try:
            if user is not None:
                reader = await reading.ask(user)
            for _ in range(2):  # if some clicks turn out to be unknown, older ones count
                if not (lacking := engine.lacking(reader, history + ids)):
                    break
                await fetching.ask((engine, lacking))
        except Unavailable:
            degraded = True
        fields = {"user": reader, "placement": request.placement, "context": request.context}
        return fields | {"history" if user is None else "recent": history}, degraded

    async def listed(request: m.RecommendRequest, caller: Role, **kind: Any) -> Response:
        if caller == Role.SITE:
            _check_for_site(request)
        engine, shown, start = slot.engine, keys_in(request.after), time.perf_counter()
        user = app.access.reader(request.user, request.token, caller)
        arm, origin = engine.origin(user, request.placement)
        if request.explain and user is None:  # an editor's preview, which must not change by lot
            arm, origin = 0, Origin(engine.version, request.placement)
        version = origin.model
        if "hours" in kind:
            arm, origin = 0, Origin(TRENDING, request.placement)
        source = [kind["article"]] if "article" in kind else []
        fields, degraded = await prepared(engine, request, user, source)
        fields |= {name: getattr(request, name) for name in FILTERS}
        k, blocked = min(request.k, LONGEST_LIST - len(shown)), m.cleaned(request.blocked, settings)
        if source and engine.unknown(source):  # here, since a failure would split its whole batch
            raise UnknownArticle
        query = Query(k=k, blocked=blocked, after_keys=shown, **fields, **kind)
        draft = await listing.ask((engine, (arm, query)))
        slot.monitor.seconds.append(time.perf_counter() - start)
        if degraded:
            slot.monitor.count("fallbacks", str(origin.model))
        has_more = len(draft.keys) == k and len(shown) + k < LONGEST_LIST
        return answer(
            {
                "id": new_list_id(origin),
                "items": await explaining.ask(draft) if request.explain else draft.items,
                "next": cursor_of(shown + draft.keys) if has_more else None,
                "unknown_topics": draft.unknown_topics,
                "unknown_fields": draft.unknown_fields,
                "model": version,
                "degraded": degraded,
            }
        )

    @app.busy_post("/recommend", results.Recommendations)
    async def recommend(request: m.RecommendRequest, caller: Caller) -> Response:
        """The best unread articles of the window, one per story."""
        return await listed(request, caller)

    @app.busy_post("/similar", results.Recommendations)
    async def similar(request: m.SimilarRequest, caller: Caller) -> Response:
        """What to read after an article. An unknown article gives 404."""
        return await listed(request, caller, article=m.cleaned([request.article], settings)[0])

    @app.busy_post("/trending", results.Recommendations)
    async def trending(request: m.TrendingRequest, caller: Caller) -> Response:
        """The articles with the most distinct readers in the last hours."""
        return await listed(request, caller, hours=request.hours)

    @app.busy_post("/score", results.Scores)
    async def score(request: m.ScoreRequest, caller: Caller) -> Response:
        """Scores in candidate order; null for an unknown id."""
        engine, candidates = slot.engine, m.cleaned(request.candidates, settings)
        user = app.access.reader(request.user, request.token, caller)
        arm, origin = engine.origin(user, request.placement)
        fields, degraded = await prepared(engine, request, user, candidates)
        if degraded:
            slot.monitor.count("fallbacks", str(origin.model))
        scores = await scoring.ask((engine, (arm, (Asker(**fields), candidates))))
        unknown = [each for each, score in zip(candidates, scores, strict=True) if score is None]
        unknown += sorted(engine.unknown(m.cleaned(request.history or [], settings)))
        about = {"unknown": list(dict.fromkeys(unknown)), "model": origin.model}
        return answer({"id": new_list_id(origin), "scores": scores, **about, "degraded": degraded})
