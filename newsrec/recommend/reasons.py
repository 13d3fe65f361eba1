"""Why an article got its score."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
import torch

from newsbase.ragged import Ragged
from newsbase.tensors import tensor
from newsbase.text.content import content_words
from newsbase.text.words import tidy
from newsrec.data.records import articles_table
from newsrec.models.base import Question, RecModel, SignalModel
from newsrec.models.batches import Batch
from newsrec.models.tanr_live import TanrLive
from newsrec.ranker import Ranker
from newsrec.recommend.catalogue import Catalogue
from newsrec.recommend.lists import fatigue
from newsrec.recommend.selection import Selection
from newsrec.recommend.shortlist import Moment
from newsrec.scorer import Scorer
from newsrec.signals.definitions import SIGNALS, compute
from newsrec.signals.evidence import Evidence, Requests
from newsrec.signals.memory import Memory

TOP = 3
MAX_WORDS = 30
ALWAYS = ("history", "popularity", "freshness", "read_next")
"""The parts that `tanr-live` reports even if it has no such signal."""


@dataclass(frozen=True)
class Click:
    """An earlier click that adds to a score."""

    id: str
    """The clicked article's id."""
    title: str
    """Its headline."""
    contribution: float
    """How much it adds."""


@dataclass(frozen=True)
class Word:
    """A word of the headline that adds to a score."""

    text: str
    """The word as the headline spells it."""
    weight: float
    """How much lower the score would be without it."""


@dataclass(frozen=True)
class Reasons:
    """Why an article got its score."""

    parts: dict[str, float]
    """Terms that add up to the score: `history`, and such others as `read_next`."""
    clicks: list[Click]
    """The three clicks that add most to `history`."""
    words: list[Word]
    """The three words whose removal would lower the score most."""
    topic: str | None
    """The topic that the model predicts from the headline."""
    popularity_share: float
    """The size of `popularity` over the sizes of all parts, from 0 to 1."""
    rules: list[str] = field(default_factory=list)
    """The names of the editors' rules that pinned or boosted the article."""


def _with_variants(ranker: Ranker, scorer: Scorer, rows: np.ndarray, titles: list[str]) -> Scorer:
    """Return a scorer over the given rows, of which the last is repeated under each title."""
    articles = scorer.articles
    variants = ranker.encode(articles_table({"id": "-", "title": each} for each in titles))
    kept = tensor(rows[:-1])
    encodings = {n: torch.cat([articles.encodings[n][kept], own]) for n, own in variants.items()}
    rows = np.append(rows[:-1], [rows[-1]] * len(titles))
    columns = "numbers", "is_titled", "topic", "topic_share", "published", "added"
    changed = {name: getattr(articles, name)[rows] for name in columns}
    return replace(scorer, articles=replace(articles, encodings=encodings, **changed))


def _words(ranker: Ranker, moment: Moment, evidence: Evidence, title: str) -> list[Word]:
    """Score the headline again without each of its content words."""
    history, model = evidence.history.values, ranker.model
    if not isinstance(model, SignalModel):
        history = evidence.requests.history.values[-model.settings.history :]
    places = content_words(title := tidy(title))[:MAX_WORDS]
    titles = [title, *(title[: word.start] + title[word.stop :] for word in places)]
    rows = np.append(history, evidence.candidates.values)
    scorer = _with_variants(ranker, moment.scorer, rows, titles)
    read = Ragged.from_lists([range(len(history))])
    variants = Ragged.from_lists([range(len(history), len(history) + len(titles))])
    request = evidence.requests._replace(history=read, memory=Memory.blank(1))
    whole, *without = scorer.score(request, variants, moment.counts, Question.CATALOGUE).values
    found = [
        Word(title[word.start : word.stop], float(whole - less))
        for word, less in zip(places, without, strict=True)
    ]
    return sorted((w for w in found if w.weight > 1e-5), key=lambda word: -word.weight)[:TOP]


def _parts_by_group(model: TanrLive, evidence: Evidence) -> dict[str, float]:
    """Divide the score among the groups of signals by their Shapley values.

    A group's part is what it adds, on average, over all orders in which the groups could be
    switched on. In a linear model that is the sum of its own terms.
    """
    groups = np.array([SIGNALS[name].group for name in model.signals])
    names = list(dict.fromkeys(groups.tolist()))
    count = len(names)
    is_on = (np.arange(2**count)[:, None] >> np.arange(count) & 1).astype(bool)
    masks = is_on[:, [names.index(group) for group in groups]]
    signals = tensor(compute(model.signals, evidence) * masks)
    scores = model.combine(signals, Question.CATALOGUE).numpy()
    parts = dict.fromkeys(ALWAYS, 0.0)
    for bit, name in enumerate(names):
        without = np.flatnonzero(~is_on[:, bit])
        orders = [count * math.comb(count - 1, size) for size in is_on[without].sum(1)]
        parts[name] = round(float(((scores[without + 2**bit] - scores[without]) / orders).sum()), 6)
    return parts


def _terms(model: RecModel, evidence: Evidence) -> tuple[dict[str, float], dict[int, float]] | None:
    """Return the parts of the score, and what each row of the history adds to `history`."""
    if isinstance(model, TanrLive):
        parts, history = _parts_by_group(model, evidence), evidence.history
        # The attention says how the part is shared among the clicks.
        terms = evidence.attention_by_click()[0].clip(0)
        clicks = terms * max(parts["history"], 0) / (terms.sum() or 1)
    else:
        history = evidence.requests.history.tail(model.settings.history)
        found = model.parts(evidence.articles.encodings, Batch.of(history, evidence.candidates))
        if found is None:
            return None
        clicks = found.clicks[0].numpy()
        parts = {"history": float(clicks.sum())} | {n: float(v) for n, v in found.others.items()}
    by_row: dict[int, float] = {}
    for row, value in zip(history.values.tolist(), clicks.tolist(), strict=False):
        by_row[row] = by_row.get(row, 0) + value
    return parts, by_row


def _clicks(catalogue: Catalogue, time: int, by_row: dict[int, float]) -> list[Click]:
    """Return the clicks that add most. A deleted or expired article counts, but is not named."""
    rows = [r for r, value in by_row.items() if value > 0 and catalogue.is_open(np.array(r), time)]
    rows.sort(key=by_row.__getitem__, reverse=True)
    return [Click(catalogue.ids[row], catalogue.titles[row], by_row[row]) for row in rows[:TOP]]


@torch.no_grad()
def explain(
    ranker: Ranker, catalogue: Catalogue, made: Selection, request: Requests, place: int
) -> Reasons | None:
    """Return the reasons for one place of a list, or None if neither model nor rule gives any."""
    (row, score), moment = made.picks[place], made.moment
    candidate, rules = Ragged.from_lists([[row]]), made.rules_for(row)
    extras = {name: float(own[0]) for name, own in made.extras(candidate.values).items() if own[0]}
    evidence = moment.scorer.evidence(request, candidate, moment.counts)
    clicks, words = [], []
    if made.wish.reads is not None:
        parts = extras
    elif terms := _terms(ranker.model, evidence):
        parts, by_row = terms[0] | extras, terms[1]
        if loss := float(fatigue(moment, request, candidate)[0]):
            parts["seen_before"] = parts.get("seen_before", 0) - loss
        clicks = _clicks(catalogue, moment.time, by_row)
        words = _words(ranker, moment, evidence, catalogue.titles[row])
    elif rules:
        parts = {"model": score - sum(extras.values())} | extras
    else:
        return None
    encodings = moment.scorer.articles.encodings
    topics = ranker.predict_topics({name: each[row : row + 1] for name, each in encodings.items()})
    popularity = abs(parts.get("popularity", 0)) / (sum(map(abs, parts.values())) or 1)
    return Reasons(parts, clicks, words, topics[0] if topics else None, popularity, rules)
