"""The readers that a `Recommender` has observed itself. A server keeps its own in the store."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count

from newsrec.signals.changes import Change, events_of
from newsrec.signals.events import Events
from newsrec.signals.memory import REMEMBERED
from newsrec.signals.readers import Entry, Event, Reader


class Readers:
    def __init__(self) -> None:
        self._by_id: dict[str, Reader] = {}
        self._keys: dict[str, int] = defaultdict(count(1).__next__)
        self._serial = count()

    def get(self, reader: str) -> Reader | None:
        return self._by_id.get(reader)

    def keys_of(self, ids: Iterable[str]) -> list[int]:
        return [self._keys[each] for each in ids]

    def record(self, impressions: Sequence[Event], clock: int) -> Events:
        """Add whole impressions, and return what they add to the counts.

        Impressions that no question from `clock` on can remember are dropped.
        """
        by_reader: dict[str | int, list[Entry]] = defaultdict(list)
        for each in impressions:
            if each.dismissed:
                reader = self._by_id.setdefault(each.reader, Reader())
                reader.dismiss(self.keys_of(each.dismissed), each.time)
            if each.shown or each.clicked:
                serial = next(self._serial)
                entry = Entry.of(each._replace(id=f"{serial:015}"), self._keys)
                by_reader[each.reader or serial].append(entry)
        changes = {
            name: Change.of(self._by_id.get(name) or Reader(), sorted(own), is_whole=True)  # type: ignore[arg-type]
            for name, own in by_reader.items()
        }
        events = events_of(changes.values())
        for name, (_, reader, _) in changes.items():
            if isinstance(name, str):
                del reader.entries[: max(reader.place_of(clock) - REMEMBERED, 0)]
                self._by_id[name] = reader
        return events
