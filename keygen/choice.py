"""Deciding how many keywords to give."""

import numpy as np

CONSIDERED = 15
"""How many of a title's best keywords the choice looks at."""


def worth_giving(
    chances: np.ndarray, absent: np.ndarray, unlisted: float, absent_boost: float
) -> np.ndarray:
    """Mark the keywords to give, in each row of falling probabilities. The first is always marked.

    A title is expected to have Σ chances + `unlisted` keywords, so giving its best k has an
    expected F1 of about 2 Σ_k chances / (k + that). A keyword raises F1 when its chance is above
    half of the best F1 in reach: the bar is lower where the model knows less.
    """
    expected = chances.sum(-1, keepdims=True) + unlisted
    given = np.arange(1, chances.shape[-1] + 1)
    bar = (chances.cumsum(-1) / (given + expected)).max(-1, keepdims=True)
    return (chances * np.where(absent, absent_boost, 1) >= bar) | (given == 1)
