"""The routes that record, show and erase what readers do."""

from fastapi import Response

from newsrec.data.context import context_text
from newsrec.data.records import to_milliseconds
from newsrec.data.times import zone
from newsrec.signals.readers import Event
from serve.engines.rec import RecEngine
from serve.http import messages as m
from serve.http.answers import answer
from serve.http.application import Api
from serve.http.batcher import Batcher
from serve.slot import Slot
from serve.store import readers
from serve.store.events import Recorder

WRITE_SECONDS = 5
"""A write that takes longer gets 503. It may still be stored, and sending it again does no harm."""


def add_reader_routes(app: Api, slot: Slot[RecEngine]) -> None:
    database, timezone = slot.database, zone(slot.settings.timezone)
    recorder = Recorder(database)

    def record(requests: list[list[Event]]) -> list[None]:
        recorder.record([event for request in requests for event in request])
        return [None] * len(requests)

    # Concurrent requests share a commit.
    recording = Batcher(record, m.MAX_LIST, slot.settings.most_waiting, WRITE_SECONDS, size=len)

    def event_of(place: int, e: m.PostedEvent, now: int) -> Event:
        time = m.time_of(e.time, timezone, f"Event {place}, '{e.id}'") if e.time else now
        context = context_text(e.placement, e.context)
        return Event(e.id, e.user, time, e.shown, e.clicked, None, context, e.dismissed)

    @app.busy_post("/events", m.Stored)
    async def post_events(request: m.EventsRequest) -> Response:
        """Record what was shown, clicked and dismissed. Sending an event again changes nothing."""
        now = to_milliseconds(None)
        await recording.ask([event_of(place, e, now) for place, e in enumerate(request.events)])
        return answer({"stored": len(request.events)})

    @app.get("/users/{id:path}", response_model=m.StoredReader)
    def get_user(id: m.IdInPath) -> Response:
        """All that is stored about the reader."""
        return answer(readers.describe(database, id))

    @app.delete("/users/{id:path}")
    def erase_user(id: m.IdInPath) -> m.Deleted:
        """Erase all that is stored about the reader. Earlier events are ignored from now on."""
        readers.erase(database, id)
        return m.Deleted(deleted=id)
