"""The last step of a list: from scores to a page that is varied and has each story once."""

import zlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from newsrec.data.schema import MINUTE
from newsrec.recommend.interests import NO_INTEREST, Interests
from newsrec.recommend.shortlist import Moment, shortlist
from newsrec.recommend.stories import SAME_STORY, differ

MOST_PLACES = 5
"""No interest is due more places, or more than half a long list. So one story never fills it."""
COMPARED = 100
"""How many of the newest clicks are checked for reports of the same story."""


@dataclass(frozen=True)
class Wish:
    """What one list must be, in rows of the articles."""

    k: int
    allowed: np.ndarray
    per_topic: int | None = None
    topics: np.ndarray | None = None
    """For `per_topic`: a number for each article's topic, which is 0 if it has none."""


class Pick(NamedTuple):
    row: int
    score: float


class Selection:
    """One reader's list. It asks for ever larger shortlists until it is full."""

    def __init__(self, moment: Moment, history: np.ndarray, wish: Wish) -> None:
        self.moment, self.wish = moment, wish
        self.stories = moment.scorer.articles.array(moment.scorer.story_encoding)
        self.interests = Interests.of(history, self.stories)
        self.picks: list[Pick] = []
        self.offered: list[np.ndarray] = []
        """The shortlists so far."""
        self._allowed = wish.allowed & moment.live
        self._allowed[history] = False
        self._places = np.minimum(self.interests.shares * wish.k, max(MOST_PLACES, wish.k / 2))
        """How many more places each interest is due."""
        self._told = history[-COMPARED:].tolist()
        # The same request gets the same list for a minute, and other readers get other lots.
        lot = zlib.crc32(history.astype(np.int64).tobytes() + b"%d" % (moment.time // MINUTE))
        self._for_new = int(moment.scorer.settings.explore * wish.k + lot / 2**32)

    def shortlist(self) -> np.ndarray:
        """Return the next rows to score, or none if the list is full or the catalogue spent."""
        if len(self.picks) == self.wish.k:
            return np.empty(0, np.int64)
        scale = (1 + self.wish.k // 30) << 2 * min(len(self.offered), 3)
        self.offered.append(rows := shortlist(self.moment, self.interests, self._allowed, scale))
        self._allowed[rows] = False
        return rows

    def offer(self, rows: np.ndarray, scores: np.ndarray) -> None:
        """Add scored rows to the list, one at a time, as far as its rules allow."""
        variety = self.moment.scorer.settings.variety
        interest = self.interests.of_articles(self.stories[rows])
        is_new = self.moment.is_unproven[rows]
        left = np.ones(len(rows), bool)
        while len(self.picks) < self.wish.k and left.any():
            choice = left
            if self.wish.k - len(self.picks) <= self._for_new and (left & is_new).any():
                choice = left & is_new
            surplus = np.append(np.maximum(1 - np.ceil(self._places), 0), 0)[interest]
            best = np.where(choice, np.nan_to_num(scores - variety * surplus), -np.inf).argmax()
            left[best] = False
            if self._is_told(row := int(rows[best])):
                continue
            self.picks.append(Pick(row, float(scores[best])))
            self._told.append(row)
            self._for_new -= is_new[best]
            if interest[best] != NO_INTEREST:
                self._places[interest[best]] -= 1
            if (others := self._of_full_topic(row)) is not None:
                left &= ~others[rows]
                self._allowed &= ~others

    def _is_told(self, row: int) -> bool:
        """Return whether the article's story is in the list or in the history already."""
        titles = self.moment.scorer.articles.titles
        alike = np.flatnonzero(self.stories[self._told] @ self.stories[row] >= SAME_STORY)
        return not all(differ(titles[row], titles[self._told[each]]) for each in alike)

    def _of_full_topic(self, row: int) -> np.ndarray | None:
        """Mark the articles of the row's topic, if that topic has had all its places."""
        topics, cap = self.wish.topics, self.wish.per_topic
        if topics is None or cap is None or not topics[row]:
            return None
        taken = sum(topics[pick.row] == topics[row] for pick in self.picks)
        return topics == topics[row] if taken == cap else None
