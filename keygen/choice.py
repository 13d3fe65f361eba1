"""Deciding how many keywords to give."""

import numpy as np

from keygen.settings import KeywordSettings

CONSIDERED = 15
"""How many of a title's best keywords the choice looks at."""


def worth_giving(
    scores: np.ndarray, absent: np.ndarray, unlisted: float | None, settings: KeywordSettings
) -> np.ndarray:
    """Mark the keywords to give, in each row of falling scores. The first is always marked.

    A title is expected to have Σ chances + `unlisted` keywords, so giving its best k has an
    expected F1 of about 2 Σ_k chances / (k + that). A keyword raises F1 when its chance is above
    half of the best F1 in reach: the bar is lower where the model knows less.

    `unlisted` is None if the scores are no chances. The bar is then a share of the best score.
    """
    given = np.arange(1, scores.shape[-1] + 1)
    if unlisted is None:
        marks = scores >= settings.least_share * scores[..., :1]
    else:
        expected = scores.sum(-1, keepdims=True) + unlisted
        bar = (scores.cumsum(-1) / (given + expected)).max(-1, keepdims=True)
        marks = scores * np.where(absent, settings.absent_boost, 1) >= bar
    marks |= given == 1
    return marks & (marks.cumsum(-1) <= settings.max_keywords)
