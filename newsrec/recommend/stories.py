"""Telling two reports of one story from two stories that are worded alike."""

from functools import lru_cache
from itertools import combinations

from newsbase.text.content import content_words
from newsbase.text.words import tidy

SAME_STORY = 0.8
"""The cosine from which two headlines are one story, unless `differ` finds otherwise."""


@lru_cache(maxsize=2**14)
def differ(first: str, second: str) -> bool:
    """Return whether two similar headlines are about different events.

    Sentence vectors hardly notice who did what to whom, or where. So headlines differ if each has
    a name that the other lacks, or if two words trade places around a third.
    """
    if first == second:
        return False
    titles = [content_words(tidy(title))[:30] for title in (first, second)]
    ours, theirs = ({word.folded: word.is_name for word in title} for title in titles)
    only_ours = [is_name for word, is_name in ours.items() if word not in theirs]
    only_theirs = [is_name for word, is_name in theirs.items() if word not in ours]
    if any(only_ours) and any(only_theirs):
        return True
    # Where capitals do not mark names, one word in place of another may be one.
    if len(only_ours) == len(only_theirs) == 1 and not any([*ours.values(), *theirs.values()]):
        return True
    order = list(theirs)
    places = [order.index(word) for word in ours if word in theirs]
    return any(a > b > c for a, b, c in combinations(places, 3))
