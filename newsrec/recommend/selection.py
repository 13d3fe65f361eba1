"""The last step of a list: from scores to a page that is varied and has each story once."""

import zlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from newsrec.data.schema import MINUTE
from newsrec.kernels.listing import UNDECIDED, pick
from newsrec.recommend.interests import RELATED, Interests
from newsrec.recommend.shortlist import Moment, Search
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
        self._told = np.append(history[-COMPARED:], np.zeros(wish.k, np.int64))
        """The rows of the history and of the picks, whose stories are not to be told again."""
        # The same request gets the same list for a minute, and other readers get other lots.
        lot = zlib.crc32(history.astype(np.int64).tobytes() + b"%d" % (moment.time // MINUTE))
        for_new = int(moment.scorer.settings.explore * wish.k + lot / 2**32)
        self._tally = np.array([len(self._told) - wish.k, wish.k, for_new])

    @property
    def is_open(self) -> bool:
        """Whether the list has free places, and the catalogue may have more for them."""
        return len(self.picks) < self.wish.k and (not self.offered or len(self.offered[-1]) > 0)

    def search(self) -> Search:
        """Return what the next shortlist is to be made from."""
        scale = (1 + self.wish.k // 30) << 2 * min(len(self.offered), 3)
        return Search(self.interests, self._allowed, scale)

    def offer(self, rows: np.ndarray, scores: np.ndarray) -> None:
        """Add a scored shortlist's rows to the list, one at a time, as far as its rules allow."""
        self.offered.append(rows)
        self._allowed[rows] = False
        order = np.argsort(-scores, kind="stable")
        rows, scores = rows[order], scores[order]
        left, interest = np.ones(len(rows), bool), np.full(len(rows), UNDECIDED)
        offer = rows, scores, self.moment.is_unproven[rows], left, interest
        state = self.stories, self.interests.vectors, self._places, self._told, self._tally
        rules, cleared = np.array([self.moment.scorer.settings.variety, RELATED, SAME_STORY]), -1
        while (free := self.wish.k - len(self.picks)) and left.any():
            most = free if self.wish.per_topic is None else 1
            places, suspect = pick(*offer, *state, rules, cleared, most)
            self.picks += map(Pick, rows[places].tolist(), scores[places].tolist())
            if suspect >= 0:
                left[suspect], cleared = not self._is_told(rows[suspect]), suspect
            elif (others := self._of_full_topic(self.picks[-1].row)) is not None:
                left &= ~others[rows]
                self._allowed &= ~others

    def _is_told(self, row: int) -> bool:
        """Return whether the article's story is in the list or in the history already."""
        titles, told = self.moment.scorer.articles.titles, self._told[: self._tally[0]]
        alike = told[self.stories[told] @ self.stories[row] >= SAME_STORY]
        return not all(differ(titles[row], titles[other]) for other in alike)

    def _of_full_topic(self, row: int) -> np.ndarray | None:
        """Mark the articles of the row's topic, if that topic has had all its places."""
        topics, cap = self.wish.topics, self.wish.per_topic
        if topics is None or cap is None or not topics[row]:
            return None
        taken = sum(topics[each.row] == topics[row] for each in self.picks)
        return topics == topics[row] if taken == cap else None
