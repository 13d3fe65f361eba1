"""Making lists from the whole catalogue: shortlist, rank and arrange.

`Recommender.recommend` and the evaluation of served lists both call `make_lists`.
"""

from collections.abc import Sequence

import numpy as np

from newsbase.ragged import Ragged
from newsrec.kernels.recall import TIMES_SEEN
from newsrec.models.base import Question
from newsrec.recommend.selection import Selection, Wish
from newsrec.recommend.shortlist import Moment, shortlists
from newsrec.signals.evidence import Requests

TOLERATED = 2
"""How often a reader may ignore an article before it starts to sink."""


def fatigue(moment: Moment, requests: Requests, candidates: Ragged) -> np.ndarray:
    """Return what each candidate's score loses because its reader keeps ignoring it."""
    times = requests.memory.about(candidates)[TIMES_SEEN]
    return moment.scorer.settings.fatigue * np.maximum(times - TOLERATED, 0)


def start_lists(moment: Moment, requests: Requests, wishes: Sequence[Wish]) -> list[Selection]:
    history = requests.memory.extend(requests.history)
    return [Selection(moment, history[row], wish) for row, wish in enumerate(wishes)]


def make_lists(moment: Moment, requests: Requests, wishes: Sequence[Wish]) -> list[Selection]:
    """Return a finished list for each request, with its picks in falling order of score."""
    lists = start_lists(moment, requests, wishes)
    while rows := [row for row, each in enumerate(lists) if each.is_open]:
        offered = Ragged.from_arrays(shortlists(moment, [lists[row].search() for row in rows]))
        asked = requests if len(rows) == len(lists) else requests.take(np.array(rows))
        scores = moment.scorer.score(asked, offered, moment.counts, Question.CATALOGUE)
        scores = scores.like(scores.values - fatigue(moment, asked, offered))
        for place, row in enumerate(rows):
            lists[row].offer(offered[place], scores[place])
    for each in lists:
        each.picks.sort(key=lambda pick: -pick.score)
    return lists
