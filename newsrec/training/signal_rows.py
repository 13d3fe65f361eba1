"""From a replay to rows of signals, on which a `SignalModel` is trained and validated.

A row holds the `signals` of some candidates in half precision, which of them were `clicked`, and
the `question` that it asks.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl
import pyarrow as pa

from newsbase.ragged import Ragged, offsets_of, runs
from newsbase.tensors import tensor
from newsrec.data.schema import MISSING, Outcomes, lots
from newsrec.evaluation.served import K, occasions
from newsrec.models.base import Question, SignalModel
from newsrec.models.tanr_live import Clicks
from newsrec.recommend.lists import start_lists
from newsrec.recommend.selection import Wish
from newsrec.recommend.shortlist import shortlists
from newsrec.signals.evidence import Requests
from newsrec.signals.replay import Window
from newsrec.training.examples import clicks_first

CANDIDATES_PER_BLOCK = 100_000


def _shortlisted(window: Window, impressions: pa.Table) -> tuple[pa.Table, Outcomes]:
    """Return the listed impressions whose click is in their shortlist, and those shortlists."""
    rows, offered, clicked = [], [np.empty(0, np.int64)], [np.empty(0, bool)]
    for occasion in occasions(window, impressions):
        wish = Wish(K, occasion.moment.live)
        search = start_lists(occasion.moment, occasion.request, [wish])[0].search()
        (shortlist,) = shortlists(occasion.moment, [search])
        if (is_clicked := (shortlist[:, None] == occasion.clicks).any(1)).any():
            rows.append(occasion.row)
            offered.append(shortlist)
            clicked.append(is_clicked)
    offsets = offsets_of(np.array([len(each) for each in offered[1:]]))
    candidates = Ragged(np.concatenate(offered), offsets)
    outcomes = Outcomes(candidates, np.concatenate(clicked), np.ones(len(rows), bool))
    return impressions.take(np.array(rows, np.int64)), outcomes


def _per_click(outcomes: Outcomes, negatives: int, seeds: np.ndarray) -> tuple[np.ndarray, Ragged]:
    """Return each click's impression, and the places of the click and of some of its non-clicks."""
    shown = outcomes.candidates
    known = shown.values != MISSING
    # A hash, unlike a generator, draws the same non-clicks however the log is cut into windows.
    chance = (pl.Series(seeds[shown.owner] + shown.place).hash().to_numpy() >> 32) / 2**32
    ignored = shown.like(np.argsort(shown.owner + chance))
    ignored = ignored.where((known & ~outcomes.clicked)[ignored.values]).head(negatives)
    return clicks_first(outcomes, ignored)


def signal_rows(
    window: Window, impressions: pa.Table, question: Question, per_click: bool
) -> Iterator[pa.Table]:
    """Yield a row for each rankable impression, or with `per_click` for each of its clicks.

    A click's row has the click first, and then at most `negatives` non-clicks.
    """
    scorer, outcomes = window.scorer, Outcomes.of(impressions)
    assert isinstance(scorer.model, SignalModel)
    if question == Question.CATALOGUE:
        impressions, outcomes = _shortlisted(window, impressions)
    seeds, shown = lots(impressions, scorer.settings.seed + 2), outcomes.candidates
    if per_click:
        owners, places = _per_click(outcomes, scorer.settings.negatives, seeds)
    else:
        owners = np.flatnonzero(outcomes.rankable)
        places = shown.like(np.arange(len(shown.values))).take(owners)
    if not len(owners):
        return
    counts, requests = window.counts(), Requests.of(impressions)
    for rows in runs(places.offsets, CANDIDATES_PER_BLOCK):
        some = places.take(rows)
        candidates = some.like(shown.values[some.values])
        names, asked = scorer.model.signals, requests.take(owners[rows])
        signals = scorer.signals(names, asked, candidates, counts).astype(np.float16, order="C")
        columns = {
            "shuffle": seeds[owners[rows]] + 1e-13 * shown.place[some.values[some.offsets[:-1]]],
            "question": np.full(len(rows), question, np.int8),
            "signals": some.like(signals).to_arrow(),
            "candidates": some.like(candidates.values.astype(np.int32)).to_arrow(),
            "clicked": some.like(outcomes.clicked[some.values]).to_arrow(),
        }
        yield pa.table(columns)


def signals_of(rows: pa.Table, count: int) -> Ragged:
    """Return each row's signals, as values of `count` numbers."""
    numbers = Ragged.from_arrow(rows["signals"])
    return Ragged(numbers.values.reshape(-1, count).astype(np.float32), numbers.offsets // count)


def clicks_of(rows: pa.Table, question: Question, count: int) -> Clicks:
    """Return the rows per click that ask one question, as padded tensors."""
    signals = signals_of(rows.filter(rows["question"].to_numpy() == question), count)
    padded = signals.padded()
    is_real = np.arange(padded.shape[1]) < signals.lengths[:, None]
    return Clicks(tensor(padded), tensor(is_real))
