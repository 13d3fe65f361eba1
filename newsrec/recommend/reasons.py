"""Why an article got its score."""

from dataclasses import dataclass

import numpy as np
import torch

from newsbase.ragged import Ragged
from newsbase.tensors import tensor
from newsbase.text.words import spans, tidy, words
from newsrec.data.records import articles_table
from newsrec.models import scoring
from newsrec.models.batches import Batch
from newsrec.ranker import Ranker
from newsrec.recommend.catalogue import Catalogue

TOP = 3
MAX_WORDS = 30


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
    """Terms that add up to the score: `history`, and such others as `popularity`."""
    clicks: list[Click]
    """The three clicks that add most to `history`."""
    words: list[Word]
    """The three words whose removal would lower the score most."""
    topic: str | None
    """The topic that the model predicts from the headline."""
    popularity_share: float
    """The size of `popularity` over the sizes of all parts, from 0 to 1."""


def _words(
    ranker: Ranker, catalogue: Catalogue, history: list[int], row: int, signals: np.ndarray | None
) -> list[Word]:
    """Score the headline again without each word. This works for every model."""
    title = tidy(catalogue.titles[row])
    places = [(a, b) for a, b in spans(title, words(title)) if title[a].isalnum()][:MAX_WORDS]
    titles = [title, *(title[:start] + title[stop:] for start, stop in places)]
    variants = ranker.encode(articles_table({"id": "-", "title": each} for each in titles))
    read = tensor(np.array(history, np.int64))
    both = {name: torch.cat([v, catalogue.encodings[name][read]]) for name, v in variants.items()}
    whole, *without = scoring.score(
        ranker.model,
        both,
        Ragged.from_lists([range(len(titles), len(titles) + len(history))]),
        Ragged.from_lists([range(len(titles))]),
        None if signals is None else signals.repeat(len(titles), 0),
    ).values.tolist()
    found = [Word(title[a:b], whole - less) for (a, b), less in zip(places, without, strict=True)]
    return sorted((w for w in found if w.weight > 1e-5), key=lambda word: -word.weight)[:TOP]


@torch.no_grad()
def explain(
    ranker: Ranker, catalogue: Catalogue, history: list[int], row: int, signals: np.ndarray | None
) -> Reasons | None:
    """Return the reasons for one row, or None if the model has none. `signals` is that row's."""
    history = history[-ranker.settings.history :]
    batch = Batch.of(Ragged.from_lists([history]), Ragged.from_lists([[row]]), signals)
    if (terms := ranker.model.parts(catalogue.encodings, batch)) is None:
        return None
    by_article: dict[int, float] = {}
    for read, value in zip(history, terms.clicks[0].tolist(), strict=False):
        by_article[read] = by_article.get(read, 0) + value
    clicks = [
        Click(catalogue.ids[r], catalogue.titles[r], v) for r, v in by_article.items() if v > 0
    ]
    parts = {"history": float(terms.clicks.sum())} | {n: float(v) for n, v in terms.others.items()}
    topics = ranker.predict_topics({n: v[row : row + 1] for n, v in catalogue.encodings.items()})
    return Reasons(
        parts,
        sorted(clicks, key=lambda click: -click.contribution)[:TOP],
        _words(ranker, catalogue, history, row, signals),
        topics[0] if topics else None,
        abs(parts.get("popularity", 0)) / (sum(map(abs, parts.values())) or 1),
    )
