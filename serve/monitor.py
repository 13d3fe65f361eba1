"""What one replica has seen lately, for the console and for Prometheus."""

import threading
from collections import Counter, deque

import numpy as np

from serve.store.tallies import Tallies

REMEMBERED = 1_000
METRICS = {
    "exposures": "Articles that readers saw in lists",
    "clicks": "Clicks in lists",
    "fallbacks": "Answers that were made without the store",
}


class Monitor:
    def __init__(self) -> None:
        self.seconds: deque[float] = deque(maxlen=REMEMBERED)
        """How long each of the last lists took."""
        self.unknown: deque[bool] = deque(maxlen=REMEMBERED)
        """Whether each of the last requests with events named an unknown article."""
        self._counts: Counter[tuple[str, str]] = Counter()
        self._lock = threading.Lock()

    def count(self, metric: str, model: str, amount: int = 1) -> None:
        with self._lock:
            self._counts[metric, model] += amount

    def count_events(self, tallies: Tallies, models: list[str]) -> None:
        """Only `models` get a label of their own, since a sender can name any."""
        for (_, model, _), (_, exposures, clicks, *_) in tallies.hours().items():
            label = model if model in models else "other"
            self.count("exposures", label, exposures)
            self.count("clicks", label, clicks)

    def drain(self) -> Counter[tuple[str, str]]:
        """Return the counts since the last call, by metric and model."""
        with self._lock:
            counts, self._counts = self._counts, Counter()
        return +counts

    def latency(self) -> dict[str, float] | None:
        """Return the median and the 99th percentile, in milliseconds."""
        if not (seconds := list(self.seconds)):
            return None
        return dict(
            zip(("p50", "p99"), (1000 * np.percentile(seconds, [50, 99])).tolist(), strict=True)
        )
