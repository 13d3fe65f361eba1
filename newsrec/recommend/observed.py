"""The readers that a `Recommender` has observed itself. A server keeps its own in the store."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from newsrec.signals.events import Events
from newsrec.signals.readers import Change, Event, Reader, events_of


class Readers:
    def __init__(self) -> None:
        self._by_id: dict[str, Reader] = {}
        self._serial = count()

    def get(self, reader: str) -> Reader | None:
        return self._by_id.get(reader)

    def dismiss(self, reader: str, articles: Sequence[str]) -> None:
        self._by_id.setdefault(reader, Reader()).dismissed.update(articles)

    def record(self, impressions: Sequence[Event], clock: int) -> Events:
        """Add whole impressions, and return what they add to the counts.

        Impressions that no question from `clock` on can remember are dropped.
        """
        by_reader: dict[str | int, list[Event]] = defaultdict(list)
        for each in impressions:
            serial = next(self._serial)
            by_reader[each.reader or serial].append(replace(each.merged(each), id=f"{serial:015}"))
        changes = []
        for name, own in by_reader.items():
            before = self._by_id.get(own[0].reader) or Reader()
            after = before.changed(own, own)
            changes.append(Change(before, after, min(each.time for each in own)))
            if isinstance(name, str):
                kept = after.remembered_at(clock) + after.since(clock)
                self._by_id[name] = replace(after, impressions=kept)
        return events_of(changes)[0]
