"""Making lists from the whole catalogue: shortlist, rank and arrange.

`Recommender.recommend` and the evaluation of served lists both call `make_lists`.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from newsbase.ragged import Ragged, distinct
from newsrec.kernels.recall import TIMES_SEEN
from newsrec.models.base import Question
from newsrec.recommend.selection import Selection, Wish
from newsrec.recommend.shortlist import Moment, boosted, related, shortlists, trending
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


def _offers(moment: Moment, lists: Sequence[Selection]) -> Iterator[np.ndarray]:
    """Yield each list's next shortlist, with the articles that editors' rules bring in."""
    pairs = [(each, each.search()) for each in lists]
    general = iter(shortlists(moment, [search for each, search in pairs if each.wish.is_general]))
    for each, search in pairs:
        wish, effects, more = each.wish, each.wish.effects, list(each.for_pins())
        if wish.near is not None:
            rows = related(moment, search, wish.near)
        elif wish.reads is not None:
            rows = trending(search, wish.reads, effects.boost if effects else None)
        else:
            rows = next(general)
            if effects and effects.is_raised is not None:
                more.append(boosted(moment, search, effects.boost, effects.is_raised))
        yield distinct(np.concatenate([rows, *more])) if more else rows


def _scores(moment: Moment, requests: Requests, offered: Ragged) -> Ragged:
    scores = moment.scorer.score(requests, offered, moment.counts, Question.CATALOGUE)
    return scores.like(scores.values - fatigue(moment, requests, offered))


def make_lists(moment: Moment, requests: Requests, wishes: Sequence[Wish]) -> list[Selection]:
    """Return a finished list for each request. The model ranks all but the trending ones."""
    lists = start_lists(moment, requests, wishes)
    while rows := [row for row, each in enumerate(lists) if each.is_open]:
        offers = dict(zip(rows, _offers(moment, [lists[row] for row in rows]), strict=True))
        scores = {row: np.zeros(len(offered), np.float32) for row, offered in offers.items()}
        if ranked := [row for row in rows if wishes[row].reads is None]:
            asked = requests if len(ranked) == len(lists) else requests.take(np.array(ranked))
            found = _scores(moment, asked, Ragged.from_arrays([offers[row] for row in ranked]))
            scores |= {row: found[place] for place, row in enumerate(ranked)}
        for row in rows:
            lists[row].offer(offers[row], scores[row])
    for each in lists:
        each.finish()
    return lists
