"""Keeping a recommender's counts in step with the store's events, and taking their snapshots."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import sqlalchemy as sa

from newsbase.io.times import MINUTE
from newsrec.data.records import to_milliseconds
from newsrec.data.schema import MISSING
from newsrec.signals.events import Events
from newsrec.signals.snapshot import Snapshot
from newsrec.signals.state import in_batches
from serve.engines.mirror import Mirror
from serve.store import changes, snapshots, upkeep
from serve.store.changes import Position
from serve.store.database import Unavailable

SNAPSHOT_LEASE = 5 * MINUTE
"""If a replica dies while it takes a snapshot, another tries after this long."""


class Counter:
    def __init__(self, mirror: Mirror) -> None:
        self.mirror, self.recommender, self.database = mirror, mirror.recommender, mirror.database
        self.settings = self.recommender.ranker.settings
        self._position = Position(-1, 0)
        self.latest_event = 0
        """The time of the latest event in the store, or 0."""

    def _cutoff(self) -> int:
        return to_milliseconds(None) - self.settings.delay

    def _load_articles_of(self, events: Events) -> None:
        """Load the articles whose vectors the events add to the counts."""
        if self.recommender.scorer.counts_vectors:
            horizon, trails, views = self.mirror.horizon(), events.trails, events.views
            earlier = trails["earlier"][trails["time"] >= horizon]
            keys = np.append(
                views["article"][views["time"] >= horizon], earlier[earlier != MISSING]
            )
            self.mirror.fetch(self.mirror.lacking_keys(keys))

    def _stored_snapshot(self) -> tuple[Snapshot, Position]:
        """Return the store's snapshot, in terms of this model."""
        data, position = snapshots.load(self.database)
        snapshot = Snapshot.from_bytes(data) if data else Snapshot()
        if self.recommender.scorer.counts_vectors:
            self.mirror.fetch(self.mirror.lacking_keys(snapshot.landmarks))
        with self.mirror.changing:
            snapshot.adopt(self.recommender.scorer, self.recommender.catalogue.columns["key"])
        return snapshot, position

    def _take_snapshot(self) -> tuple[Snapshot, Position]:
        """Add the changes whose feedback delay has passed to the snapshot, and store it."""
        (snapshot, start), cutoff = self._stored_snapshot(), self._cutoff()
        catalogue, position = self.recommender.catalogue, start

        def due() -> Iterator[Events]:
            nonlocal position
            for row in changes.after(self.database, start):
                if row.latest >= cutoff or row.written > (cutoff + self.settings.delay) * 10**6:
                    return
                position = Position(row.seq, row.written)
                if row.events:
                    yield Events.unpack(row.events)

        for events in in_batches(due()):
            self._load_articles_of(events)
            with self.mirror.changing:
                snapshot.add(events, self.recommender.scorer, catalogue.columns["key"])
        with self.mirror.changing:
            data = snapshot.to_bytes(self.recommender.scorer, catalogue.columns["key"])
        with suppress(Unavailable):  # the counts are right even if the store cannot keep them
            if position != start:
                snapshots.save(self.database, data, position)
        return snapshot, position

    def take_snapshot_if_due(self) -> None:
        if snapshots.is_due(self.database, self._cutoff()) and upkeep.claim(
            self.database, "snapshot", to_milliseconds(None), SNAPSHOT_LEASE
        ):
            self._take_snapshot()
            upkeep.release(self.database, "snapshot")

    def start(self) -> None:
        """Begin with the snapshot and the changes since, once the window's articles are loaded."""
        is_due = snapshots.is_due(self.database, self._cutoff())
        snapshot, self._position = self._take_snapshot() if is_due else self._stored_snapshot()
        self.recommender.readership, self.latest_event = snapshot.readership, snapshot.tally.latest
        if self.settings.live:
            traffic = snapshot.traffic(self.recommender.ranker.counts.time)
            self.recommender.resume(snapshot.tally, traffic)
        self.follow()

    def follow(self) -> None:
        """Take on the new changes, and count the events whose feedback delay has passed."""
        state, rows = self.recommender.signal_state, list[sa.Row]()

        def new() -> Iterator[Events]:
            for row in changes.after(self.database, self._position):
                rows[:] = [row]
                if row.events:
                    yield Events.unpack(row.events)

        try:
            # The position moves with each batch, so after a failure none is counted twice.
            for events in in_batches(new()):
                if self.settings.live:
                    self._load_articles_of(events)
                    state.observe(events)
                self.recommender.readership = self.recommender.readership.adding(events)
                self.latest_event = int(events.views["time"].max(initial=self.latest_event))
                self._position = Position(*rows[0][:2])
            if rows:
                self._position = Position(*rows[0][:2])
        finally:
            with self.mirror.changing:
                state.advance(max(to_milliseconds(None), state.time), self.recommender.scorer)
