"""Simulated readers, who click what they are shown. Their figures say nothing of real news."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np


class Crowd:
    """Each reader follows one topic, and has their own appetite and their own habit of visiting."""

    def __init__(self, topics: Mapping[str, str | None], readers: int, seed: int = 0) -> None:
        """`topics` has the topic of each article's id."""
        self._random = random = np.random.default_rng(seed)
        self._topics = topics
        self._appeal = dict(zip(topics, random.normal(0, 0.5, len(topics)).tolist(), strict=True))
        self._by_topic: dict[str | None, list[str]] = defaultdict(list)
        for article, topic in topics.items():
            self._by_topic[topic].append(article)
        every = list(topics.values())
        self._follows = [every[place] for place in random.integers(len(every), size=readers)]
        self._appetite = random.normal(-3.6, 0.5, readers)
        self._habits = (habits := random.lognormal(size=readers)) / habits.sum()
        self._read: dict[int, set[str]] = defaultdict(set)

    def visitors(self, count: int) -> list[int]:
        return self._random.choice(len(self._habits), count, p=self._habits).tolist()

    def clicks(self, reader: int, shown: Sequence[str]) -> list[str]:
        """Return what a reader clicks in a list. Nobody reads an article twice."""
        pull = [
            self._appeal[each] + 2 * (self._topics[each] == self._follows[reader]) for each in shown
        ]
        is_clicked = self._random.logistic(size=len(shown)) < self._appetite[reader] + np.array(
            pull
        )
        clicked = [
            a
            for a, yes in zip(shown, is_clicked, strict=True)
            if yes and a not in self._read[reader]
        ]
        self._read[reader].update(clicked)
        return clicked

    def finds(self, reader: int) -> list[str]:
        """Return what a reader reads without any list: on some visits, one story of their topic."""
        own = self._by_topic[self._follows[reader]]
        some = [own[place] for place in self._random.integers(len(own), size=3)]
        found = [max(some, key=self._appeal.__getitem__)] if self._random.random() < 0.3 else []
        self._read[reader].update(found)
        return found
