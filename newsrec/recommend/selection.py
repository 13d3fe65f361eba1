"""The last step of a list: from scores to a page that is varied and has each story once."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from newsbase.io.times import MINUTE
from newsrec.kernels.listing import UNDECIDED, pick
from newsrec.recommend.interests import RELATED, Interests
from newsrec.recommend.rules import Effects, Pin
from newsrec.recommend.shortlist import Moment, Search
from newsrec.recommend.stories import SAME_STORY, differ

MOST_PLACES = 5
"""No interest is due more places, or more than half a long list. So one story never fills it."""
COMPARED = 100
"""How many of the newest clicks are checked for reports of the same story."""
PER_PIN = 6
"""How many of a pin's articles are added to the shortlist."""
CLOSENESS = 4.0
"""In a list of similar articles, a score gains this much times the cosine between the headlines."""


@dataclass(frozen=True)
class Wish:
    """What one list must be, in rows of the articles."""

    k: int
    allowed: np.ndarray
    """What the filters leave. Only a pin can take a row that is not live."""
    per_topic: int | None = None
    topics: np.ndarray | None = None
    """For `per_topic`: a number for each article's topic, which is 0 if it has none."""
    effects: Effects | None = None
    """What editors' rules do. Their blocks are in `allowed` already."""
    shown: np.ndarray | None = None
    """The rows on earlier pages."""
    offset: int = 0
    """How many places those pages had."""
    near: int | None = None
    """For a list of similar articles: the row that they are to be similar to."""
    reads: np.ndarray | None = None
    """For a trending list: each row's number of readers."""

    @property
    def is_general(self) -> bool:
        """Whether the list is neither of similar articles nor trending."""
        return self.near is None and self.reads is None


class Pick(NamedTuple):
    row: int
    score: float


class Selection:
    """One reader's list. It asks for ever larger shortlists until it is full."""

    def __init__(self, moment: Moment, history: np.ndarray, wish: Wish) -> None:
        self.moment, self.wish = moment, wish
        self.stories = moment.scorer.articles.array(moment.scorer.story_encoding)
        self.interests = Interests.of(history if wish.is_general else history[:0], self.stories)
        self.picks: list[Pick] = []
        self.offered: list[np.ndarray] = []
        """The shortlists so far."""
        self.pinned: dict[int, Pin] = {}
        """The pins that have been filled, by row."""
        shown = history[:0] if wish.shown is None else wish.shown
        self._allowed = wish.allowed.copy()
        self._allowed[history] = self._allowed[shown] = False
        pins = wish.effects.pins if wish.effects else ()
        self._pins = [pin for pin in pins if 0 < pin.position - wish.offset <= wish.k]
        self._places = np.minimum(self.interests.shares * wish.k, max(MOST_PLACES, wish.k / 2))
        """How many more places each interest is due."""
        self._told = np.concatenate([history[-COMPARED:], shown, np.zeros(wish.k, np.int64)])
        """The rows of the history, of earlier pages and of the picks. No story is told twice."""
        # The same request gets the same list for a minute, and other readers get other lots.
        lot = zlib.crc32(history.astype(np.int64).tobytes() + b"%d" % (moment.time // MINUTE))
        for_new = (
            int(moment.scorer.settings.explore * wish.k + lot / 2**32) if wish.is_general else 0
        )
        self._tally = np.array([len(self._told) - wish.k, wish.k, for_new])

    @property
    def is_open(self) -> bool:
        """Whether the list has free places, and the catalogue may have more for them."""
        return len(self.picks) < self.wish.k and (not self.offered or len(self.offered[-1]) > 0)

    def search(self) -> Search:
        """Return what the next shortlist is to be made from."""
        scale = (1 + self.wish.k // 30) << 2 * min(len(self.offered), 3)
        return Search(self.interests, self._allowed & self.moment.live, scale)

    def for_pins(self) -> Iterator[np.ndarray]:
        """Yield the likeliest rows for each pin that is still to be filled."""
        for pin in self._pins:
            rows = pin.rows[self._allowed[pin.rows]]
            if len(rows) > PER_PIN:
                rows = rows[np.argpartition(-self.moment.promise[rows], PER_PIN)[:PER_PIN]]
            yield rows

    def extras(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Return the parts that this list adds to the rows' scores, by name."""
        wish, parts = self.wish, {}
        if wish.reads is not None:
            parts["popularity"] = np.log1p(wish.reads[rows])
        if wish.near is not None:
            parts["similarity"] = CLOSENESS * (self.stories[rows] @ self.stories[wish.near])
        if wish.effects:
            parts["rules"] = wish.effects.boost[rows]
        return parts

    def rules_for(self, row: int) -> list[str]:
        """Return the names of the rules that pinned or boosted a row."""
        boosts = self.wish.effects.boosts if self.wish.effects else {}
        pins = [self.pinned[row].name] if row in self.pinned else []
        return pins + [name for name, marked in boosts.items() if marked[row]]

    def offer(self, rows: np.ndarray, scores: np.ndarray) -> None:
        """Add a scored shortlist's rows to the list, as far as its rules allow. Pins go first."""
        self.offered.append(rows)
        scores = sum(self.extras(rows).values(), scores)
        order = np.argsort(-scores, kind="stable")
        rows, scores = rows[order], scores[order]
        for pin in self._pins:
            count = len(self.picks)
            self._take(rows, scores, pin.matches, min(count + 1, self.wish.k))
            self.pinned |= {each.row: pin for each in self.picks[count:]}
        self._pins = []
        self._take(rows, scores, self.moment.live, self.wish.k)
        self._allowed[rows] = False

    def _take(self, rows: np.ndarray, scores: np.ndarray, among: np.ndarray, length: int) -> None:
        """Pick rows that `among` marks, one at a time, until the list has this length."""
        left, interest = self._allowed[rows] & among[rows], np.full(len(rows), UNDECIDED)
        offer = rows, scores, self.moment.is_unproven[rows], left, interest
        state = self.stories, self.interests.vectors, self._places, self._told, self._tally
        rules, cleared = np.array([self.moment.scorer.settings.variety, RELATED, SAME_STORY]), -1
        while (free := length - len(self.picks)) and left.any():
            most = free if self.wish.per_topic is None else 1
            places, suspect = pick(*offer, *state, rules, cleared, most)
            self.picks += map(Pick, rows[places].tolist(), scores[places].tolist())
            self._allowed[rows[places]] = False
            if suspect >= 0:
                left[suspect], cleared = not self._is_told(rows[suspect]), suspect
            elif (others := self._of_full_topic(self.picks[-1].row)) is not None:
                left &= ~others[rows]
                self._allowed &= ~others

    def finish(self) -> None:
        """Order the picks by score, with the pinned ones at their positions."""
        count, place = len(self.pinned), -1
        pinned, self.picks = self.picks[:count], sorted(self.picks[count:], key=lambda p: -p.score)
        for each in pinned:
            place = max(self.pinned[each.row].position - self.wish.offset - 1, place + 1)
            self.picks.insert(place, each)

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
