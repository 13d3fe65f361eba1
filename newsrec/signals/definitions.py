"""The named signals. Training, evaluation and the server all get them from `compute`.

To add one, write a function here, and new models will use it. Saved models list theirs by name, so
a definition must not change once it is released. Without evidence a signal is 0.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from newsbase.io.times import HOUR, NEVER
from newsrec.data.schema import NO_TOPIC
from newsrec.kernels import cosines
from newsrec.kernels.recall import SINCE_SEEN, TIMES_SEEN
from newsrec.signals.counts import (
    AT,
    ATTENTION,
    EXPOSURES,
    FOLLOW_AT,
    HALF_LIVES,
    LIST_CLICKS,
    NEXT,
    READS,
    SOON,
)
from newsrec.signals.evidence import Evidence

Formula = Callable[..., np.ndarray]
PRIOR_CLICKS = 2.0
PRIOR_IMPRESSIONS = 30.0
PRIOR_READS = 10.0


@dataclass(frozen=True)
class Signal:
    group: str
    """The part of the reasons that it adds to."""
    formula: Formula
    helps: bool
    """Whether its weight is kept from being negative, which a small log could teach by chance."""


SIGNALS: dict[str, Signal] = {}


def signal(group: str, *half_lives: str, helps: bool = False) -> Callable[[Formula], Formula]:
    """Register a formula under its own name, or as `name_4h` and so on for each half-life."""

    def register(formula: Formula) -> Formula:
        for life in half_lives:
            SIGNALS[f"{formula.__name__}_{life}"] = Signal(
                group, partial(formula, life=life), helps
            )
        if not half_lives:
            SIGNALS[formula.__name__] = Signal(group, formula, helps)
        return formula

    return register


def compute(names: Sequence[str], evidence: Evidence) -> np.ndarray:
    """Return the named signals as [candidates, signals]."""
    values = np.empty((len(names), len(evidence.candidates.values)), np.float32)
    for row, name in enumerate(names):
        values[row] = SIGNALS[name].formula(evidence)
    return values.T


def _share(e: Evidence, own: np.ndarray, total: np.ndarray, scale: float) -> np.ndarray:
    """Return log(1 + scale · own / total), given the totals by request."""
    return np.log1p(own * e.spread(scale / total))


# The article. Shares and lifts keep their meaning in denser or sparser traffic.


@signal("popularity", "5m", "20m", "1h", "4h", "16h", "3d", helps=True)
def read_share(e: Evidence, life: str) -> np.ndarray:
    """The article's share of all reads."""
    own, total = e.reads
    return _share(e, own[AT[life], READS], total[AT[life], READS] + PRIOR_READS, 300)


@signal("popularity", "5m", "1h", "4h", "16h")
def reach(e: Evidence, life: str) -> np.ndarray:
    """The share of lists that showed the article."""
    own, total = e.exposures
    return _share(e, own[AT[life], EXPOSURES], total[AT[life], ATTENTION] + PRIOR_IMPRESSIONS, 100)


@signal("popularity", "5m", "1h", "16h")
def attention_share(e: Evidence, life: str) -> np.ndarray:
    """The same, with an exposure among n articles counted as 1/n."""
    own, total = e.exposures
    return _share(e, own[AT[life], ATTENTION], total[AT[life], ATTENTION] + PRIOR_IMPRESSIONS, 1000)


def _lift(e: Evidence, life: str, per: int) -> np.ndarray:
    rate = e.reads.total[AT[life], LIST_CLICKS] / np.maximum(e.exposures.total[AT[life], per], 1e-9)
    expected = e.exposures.own[AT[life], per] * e.spread(rate)
    return np.log((e.reads.own[AT[life], LIST_CLICKS] + PRIOR_CLICKS) / (expected + PRIOR_CLICKS))


@signal("popularity", "1h", "4h", "16h", "3d", helps=True)
def click_lift(e: Evidence, life: str) -> np.ndarray:
    """Its clicks in lists, against those that the average article would have got in its place."""
    return _lift(e, life, EXPOSURES)


@signal("popularity", "20m", "4h", "16h", helps=True)
def attention_lift(e: Evidence, life: str) -> np.ndarray:
    """The same, allowing for the lengths of its lists."""
    return _lift(e, life, ATTENTION)


@signal("popularity", "20m", "4h", "3d", helps=True)
def readers(e: Evidence, life: str) -> np.ndarray:
    """log(1 + its number of readers), which says how far the shares can be trusted."""
    return np.log1p(e.reads.own[AT[life], READS])


@signal("popularity")
def list_length(e: Evidence) -> np.ndarray:
    """How much longer its lists are than the usual one."""
    own, total = e.exposures.own[AT["4h"]], e.spread(e.exposures.total[AT["4h"]])
    usual = (total[EXPOSURES] + 1e-3) / (total[ATTENTION] + 1e-3)
    return np.log((own[EXPOSURES] + 1) / (own[ATTENTION] * usual + 1))


def _lift_within(e: Evidence, values: slice) -> np.ndarray:
    life = "4h"  # that of `contexts`
    own, total = (part[values, 0, 0] for part in e.in_context)
    shares = total / (e.reads.total[AT[life], READS] + 1e-3)
    expected = e.reads.own[AT[life], READS] * e.spread(shares)
    return np.log((own + PRIOR_CLICKS) / (expected + PRIOR_CLICKS)).sum(0)


@signal("context", helps=True)
def placement_lift(e: Evidence) -> np.ndarray:
    """Its reads in this placement, against what its reads everywhere suggest."""
    return _lift_within(e, slice(1))


@signal("context", helps=True)
def context_lift(e: Evidence) -> np.ndarray:
    """The same for each value of the context, such as the device, added up."""
    return _lift_within(e, slice(1, None))


@signal("freshness")
def age(e: Evidence) -> np.ndarray:
    """log(1 + hours) since publication, or else since the article was added or first seen."""
    return np.log1p(e.age / HOUR)


@signal("freshness", "20m", "4h", "16h")
def newness(e: Evidence, life: str) -> np.ndarray:
    """1 for a new article, and half as much after each half-life."""
    return np.exp2(np.maximum(e.age / -HALF_LIVES[life], -60))


@signal("freshness")
def unseen(e: Evidence) -> np.ndarray:
    """Whether no reader has met it yet."""
    return e.first_seen == NEVER


# The reader and the article.


@signal("seen_before")
def times_seen(e: Evidence) -> np.ndarray:
    """log(1 + the number of the reader's earlier impressions that had the article)."""
    return np.log1p(e.recollections[TIMES_SEEN])


@signal("seen_before")
def seen(e: Evidence) -> np.ndarray:
    """Whether any of the reader's earlier impressions had the article."""
    return e.recollections[TIMES_SEEN] > 0


@signal("seen_before", "5m", "1h", "16h")
def seen_within(e: Evidence, life: str) -> np.ndarray:
    """How lately the reader had it before them: 1 if just now, and 1/2 a half-life ago."""
    return 1 / (1 + e.recollections[SINCE_SEEN] / HALF_LIVES[life])


@signal("seen_before")
def already_read(e: Evidence) -> np.ndarray:
    """Whether the reader has clicked it."""
    return e.is_read


@signal("freshness")
def new_since_impression(e: Evidence) -> np.ndarray:
    """Whether it appeared after the reader's last impression."""
    since = e.spread(e.requests.memory.pace[:, 1])
    return (e.age < since) & (since < np.inf)


@signal("freshness")
def new_since_visit(e: Evidence) -> np.ndarray:
    """Whether it appeared after the reader's previous visit."""
    since = e.spread(e.requests.memory.pace[:, 2])
    return (e.age < since) & (since < np.inf)


# The reader alone. These are equal for all candidates, so only the network can use them.


@signal("reader")
def history_length(e: Evidence) -> np.ndarray:
    """log(1 + the number of clicks that count)."""
    return e.spread(np.log1p(e.history.lengths))


@signal("reader")
def impressions(e: Evidence) -> np.ndarray:
    """log(1 + the number of remembered impressions)."""
    return e.spread(np.log1p(e.requests.memory.pace[:, 0]))


@signal("reader", "5m", "1h", "16h")
def active_within(e: Evidence, life: str) -> np.ndarray:
    """How lately the reader had an impression."""
    return e.spread(1 / (1 + e.requests.memory.pace[:, 1] / HALF_LIVES[life]))


@signal("reader")
def traffic(e: Evidence) -> np.ndarray:
    """log(1 + the reads of the whole site in the last hour or so)."""
    return e.spread(np.log1p(e.reads.total[AT["1h"], READS]))


# What is read together.


@signal("read_next", "1h", "3d", helps=True)
def read_next(e: Evidence, life: str) -> np.ndarray:
    """Its share of the very next clicks, among others who made the reader's last click."""
    own, total = e.follows
    return _share(e, own[0, FOLLOW_AT[life], NEXT], total[0, FOLLOW_AT[life], NEXT] + 3, 100)


@signal("read_next", "3d", helps=True)
def read_soon(e: Evidence, life: str) -> np.ndarray:
    """Its share of the next few clicks, among the same readers."""
    own, total = e.follows
    return _share(
        e, own[0, FOLLOW_AT[life], SOON], total[0, FOLLOW_AT[life], SOON] + PRIOR_READS, 100
    )


@signal("read_next", "1h", "3d", helps=True)
def read_together(e: Evidence, life: str) -> np.ndarray:
    """The same over all of the reader's last few clicks."""
    own, total = e.follows
    shares = own[:, FOLLOW_AT[life], SOON] * e.spread(
        20 / (total[:, FOLLOW_AT[life], SOON] + PRIOR_READS)
    )
    return np.log1p(shares.sum(0))


@signal("reader", "3d")
def followers(e: Evidence, life: str) -> np.ndarray:
    """How many next clicks `read_next` rests on."""
    return e.spread(np.log1p(e.follows.total[0, FOLLOW_AT[life], NEXT]))


@signal("read_next", helps=True)
def audience(e: Evidence) -> np.ndarray:
    """How much the reader resembles those who clicked it, beyond resembling all who click."""
    own, total = e.audience.own[0], e.audience.total[0]
    usual = (total[:-1] * e.coarse_reader.T).sum(0) / (np.abs(total[-1]) + 1e-3)
    alike = np.einsum("dc,dc->c", own[:-1], e.spread(np.ascontiguousarray(e.coarse_reader.T)))
    return 3 * (alike - own[-1] * e.spread(usual)) / (np.abs(own[-1]) + 3)


@signal("popularity", helps=True)
def taste(e: Evidence) -> np.ndarray:
    """How much more the headline resembles what is being clicked than what is being shown."""
    clicked, shown = e.taste
    leaning = (clicked[:-1] - clicked[-1] * shown[:-1] / (shown[-1] + 1e-3)) / (clicked[-1] + 30)
    return e.along(10 * leaning.T)


# The headline.


@signal("history", helps=True)
def attention(e: Evidence) -> np.ndarray:
    """The mean cosine to the reader's clicks, in which similar clicks weigh more.

    It is divided by the length of the history's mean vector, which makes up for varied interests.
    """
    return e.cosines[cosines.ATTENTION]


@signal("history", helps=True)
def nearest_click(e: Evidence) -> np.ndarray:
    """The largest cosine to one of the reader's clicks."""
    return e.cosines[cosines.NEAREST]


@signal("history", helps=True)
def nearest_three(e: Evidence) -> np.ndarray:
    """The mean of the three largest cosines to the reader's clicks."""
    return e.cosines[cosines.NEAREST_THREE]


@signal("history", helps=True)
def last_click(e: Evidence) -> np.ndarray:
    """The cosine to the last click."""
    return e.cosines[cosines.LAST]


@signal("history", helps=True)
def last_five(e: Evidence) -> np.ndarray:
    """The mean cosine to the last five clicks."""
    return e.cosines[cosines.LAST_FIVE]


@signal("history", helps=True)
def coarse_match(e: Evidence) -> np.ndarray:
    """The cosine to the history, in the main directions of what readers read."""
    return e.along(e.coarse_reader)


@signal("history", helps=True)
def topic_lift(e: Evidence) -> np.ndarray:
    """The topic's share of the reader's clicks, against its share of everyone's."""
    rows, prior = e.candidates.values, 5
    usual = e.articles.topic_share[rows] + 0.005
    share = (e.topic_matches + prior * usual) / e.spread(e.history.lengths + prior)
    return np.log(share / usual) * (e.articles.topic[rows] != NO_TOPIC)


@signal("history", helps=True)
def topic_share(e: Evidence) -> np.ndarray:
    """The topic's plain share of the reader's clicks."""
    return e.topic_matches / e.spread(e.history.lengths + 2)


@signal("history", helps=True)
def shared_words(e: Evidence) -> np.ndarray:
    """The TF-IDF product of the headline with the history's."""
    return np.sqrt(e.term_matches[0])


@signal("history", helps=True)
def shared_recent_words(e: Evidence) -> np.ndarray:
    """The same, with the last clicks weighing most."""
    return np.sqrt(e.term_matches[1])


@signal("history", helps=True)
def shared_tags(e: Evidence) -> np.ndarray:
    """The TF-IDF product of the article's tags with the history's."""
    return np.sqrt(e.tag_matches)


@signal("history", helps=True)
def base_score(e: Evidence) -> np.ndarray:
    """The score of the model that the setting `base_model` names."""
    return e.base_scores(e.history) if e.base_scores else np.zeros(len(e.candidates.values))


GROUPS = {
    group: [name for name, each in SIGNALS.items() if each.group == group]
    for group in dict.fromkeys(each.group for each in SIGNALS.values())
}
"""The names of each group's signals."""
