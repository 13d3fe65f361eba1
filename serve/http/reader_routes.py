"""The routes that record, show and erase what readers do."""

from itertools import chain

from fastapi import Response

from newsbase.io.times import zone
from newsbase.text.urls import clean_url
from newsrec.data.context import context_text
from newsrec.data.records import to_milliseconds
from newsrec.signals.readers import Event
from serve.access import Forbidden, Role
from serve.engines.rec import RecEngine
from serve.http import messages as m
from serve.http import results
from serve.http.answers import answer
from serve.http.application import Api, Caller
from serve.http.batcher import Batcher
from serve.list_ids import TRENDING, origin_of
from serve.slot import Slot
from serve.store import articles, readers
from serve.store.events import Recorder
from serve.store.tallies import Tallies

WRITE_SECONDS = 5
"""A write that takes longer gets 503. It may still be stored, and sending it again does no harm."""


def add_reader_routes(app: Api, slot: Slot[RecEngine]) -> None:
    database, settings, timezone = slot.database, slot.settings, zone(slot.settings.timezone)

    def count(tallies: Tallies) -> None:
        versions = [ranker.version for ranker in slot.engine.recommender.rankers]
        slot.monitor.count_events(tallies, [*versions, TRENDING])

    recorder = Recorder(database, count)

    def record(requests: list[list[Event]]) -> list[None]:
        recorder.record([event for request in requests for event in request])
        return [None] * len(requests)

    # Concurrent requests share a commit.
    recording = Batcher(record, m.MAX_LIST, settings.most_waiting, WRITE_SECONDS, size=len)

    def find(requests: list[set[str]]) -> list[set[str]]:
        stored = articles.existing(database, list(set().union(*requests)))
        return [ids - stored for ids in requests]

    # An article that is not loaded may be an old one.
    finding = Batcher(find, settings.max_requests, settings.most_waiting, WRITE_SECONDS)

    def event_of(place: int, e: m.PostedEvent, caller: Role, now: int) -> Event:
        if e.time and caller == Role.SITE:
            raise Forbidden("With the site key, an event has no time: it is dated on arrival.")
        user = app.access.reader(e.user, e.token, caller) or ""
        time = m.time_of(e.time, timezone, f"Event {place}, '{e.id}'") if e.time else now
        context = context_text(origin_of(e.id).placement or e.placement, e.context)
        event = Event(e.id, user, time, e.shown, e.clicked, e.history or None, context, e.dismissed)
        return event.with_ids(clean_url) if settings.clean_urls else event

    @app.busy_post("/events", results.StoredEvents)
    async def post_events(request: m.EventsRequest, caller: Caller) -> Response:
        """Record what was shown, clicked and dismissed. Sending an event again changes nothing."""
        if caller == Role.SITE and len(request.events) > m.MAX_SITE_LIST:
            raise Forbidden(f"The site key sends at most {m.MAX_SITE_LIST} events at once.")
        now = to_milliseconds(None)
        events = [event_of(place, e, caller, now) for place, e in enumerate(request.events)]
        if unknown := slot.engine.unknown(set(chain.from_iterable(map(Event.ids, events)))):
            unknown = await finding.ask(unknown)
        if caller != Role.SITE or any(event.shown for event in events):  # any page reports a view
            slot.monitor.unknown.append(bool(unknown))
        if unknown and caller == Role.SITE:  # or anyone could fill the store with made-up ids
            known = (e.with_ids(lambda each: None if each in unknown else each) for e in events)
            events = [event for event in known if event.shown or event.clicked or event.dismissed]
        if events:
            await recording.ask(events)
        return answer({"stored": len(events), "unknown": sorted(unknown)})

    @app.post("/readers", include_in_schema=bool(app.access.sites))
    async def new_reader() -> results.NewReader:
        """A random id for a browser, and the token with which the site key can use it."""
        user, token = app.access.new_reader()
        return results.NewReader(user=user, token=token)

    @app.get("/users/{id:path}", response_model=results.StoredReader)
    def get_user(id: m.IdInPath) -> Response:
        """All that is stored about the reader."""
        return answer(readers.describe(database, id))

    @app.delete("/users/{id:path}")
    def erase_user(id: m.IdInPath) -> results.Deleted:
        """Erase all that is stored about the reader. Earlier events are ignored from now on."""
        readers.erase(database, id)
        return results.Deleted(deleted=id)
