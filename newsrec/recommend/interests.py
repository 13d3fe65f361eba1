"""A reader's interests: their recent clicks, grouped by how alike the headlines are."""

from dataclasses import dataclass

import numpy as np

from newsrec.kernels.listing import group_clicks

RECENT = 30
"""How many of the newest clicks are grouped."""
RELATED = 0.3
"""The cosine from which a headline belongs to an interest."""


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
        return Interests(history, *group_clicks(stories, history[::-1][:RECENT], RELATED))

    @property
    def overall(self) -> np.ndarray:
        return self.shares @ self.vectors
