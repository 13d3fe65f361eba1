"""A reader's interests: their recent clicks, grouped by how alike the headlines are."""

from dataclasses import dataclass

import numpy as np

from newsrec.signals.counts import unit

RECENT = 30
"""How many of the newest clicks are grouped."""
RELATED = 0.3
"""The cosine from which a headline belongs to an interest."""
NO_INTEREST = -1


@dataclass(frozen=True)
class Interests:
    history: np.ndarray
    """The rows of all the reader's clicks, oldest first."""
    vectors: np.ndarray
    """A unit vector for each interest, the largest first."""
    shares: np.ndarray
    """Each interest's share of the recent clicks."""

    @staticmethod
    def of(history: np.ndarray, stories: np.ndarray) -> "Interests":
        """Take the click with the most related ones as an interest, and repeat with the rest."""
        clicks = stories[history[::-1][:RECENT]]
        related = (clicks @ clicks.T >= RELATED) | np.eye(len(clicks), dtype=bool)
        left, groups = np.ones(len(clicks), bool), []
        while left.any():
            sizes = (related & left).sum(1) * left
            if sizes.max() == 1:
                groups += list(np.eye(len(clicks), dtype=bool)[left])
                break
            groups.append(related[sizes.argmax()] & left)
            left &= ~groups[-1]
        members = np.array(groups, np.float32).reshape(len(groups), len(clicks))
        return Interests(history, unit(members @ clicks), members.sum(1) / max(len(clicks), 1))

    @property
    def overall(self) -> np.ndarray:
        return self.shares @ self.vectors

    def of_articles(self, stories: np.ndarray) -> np.ndarray:
        """Return the interest that each article is nearest to, or NO_INTEREST."""
        if not len(self.vectors):
            return np.full(len(stories), NO_INTEREST)
        cosines = stories @ self.vectors.T
        return np.where(cosines.max(1) >= RELATED, cosines.argmax(1), NO_INTEREST)
