"""The network that judges a title's candidates.

The ranker weighs each candidate's evidence from the index. For a phrase of the title it also reads
the characters in and around it, which is how it recognises a name that it has never seen.
B titles have up to S characters, and C candidates in all.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from keygen.models.hybrid.candidates import EVIDENCE, Candidates
from newsbase.ragged import Ragged, flat, offsets_of
from newsbase.tensors import tensor
from newsbase.text.content import chinese_tags
from newsbase.text.vocabulary import Vocabulary, by_frequency
from newsbase.text.words import fold, spans

TAGS = "n nr nrt nrfg ns nt nz v vn a d m r i l j t".split()  # noqa: SIM905


class Batch(NamedTuple):
    characters: Tensor  # [B, S], padded with -1
    shapes: Tensor  # [B, S]: case, and place in the word
    tags: Tensor  # [B, S]: the word's part of speech
    owner: Tensor  # [C]
    span: Tensor  # [C, 2]: first and last character, or -1
    evidence: Tensor  # [C, EVIDENCE]


@cache
def word_tags() -> dict[str, int]:
    """Return the part of speech of each word in jieba's dictionary, as a number from 1."""
    numbers = {tag: number for number, tag in enumerate(TAGS, 2)}
    return {word: numbers.get(tag, 1) for word, tag in chinese_tags().items()}


def _characters(titles: list[str]) -> pa.Array:
    return pa.array([list(fold(title)) for title in titles], pa.list_(pa.string()))


def alphabet_of(titles: pa.ChunkedArray) -> Vocabulary:
    return Vocabulary(by_frequency(_characters(titles.to_pylist()).flatten(), 3))


class Ranker(nn.Module):
    def __init__(self, alphabet: Vocabulary, hidden: int, dropout: float) -> None:
        super().__init__()
        self.alphabet = alphabet
        self.characters = nn.Embedding(len(self.alphabet), hidden)
        self.shapes = nn.Embedding(8, hidden)
        self.tags = nn.Embedding(len(TAGS) + 2, hidden)
        for table in (self.characters, self.shapes, self.tags):
            nn.init.normal_(table.weight, std=0.3)
        self.context = nn.ModuleList(nn.Linear(3 * hidden, hidden) for _ in range(3))
        self.edges = nn.Linear(hidden, 3 * hidden)  # a phrase's first, last and mean character
        self.whole = nn.Linear(hidden, hidden)
        self.evidence = nn.Linear(EVIDENCE, hidden)
        last = nn.Linear(hidden, 1)
        nn.init.constant_(last.bias, -3.5)  # few candidates are right
        self.head = nn.Sequential(nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU(), last)
        self.dropout = nn.Dropout(dropout)

    def rows(self, titles: pa.Table, found: Candidates) -> dict[str, pa.Array]:
        """Return the columns that `batch` takes, with a row for each title."""
        texts = titles["title"].to_pylist()
        characters = self.alphabet.encode(_characters(texts))
        words = list(map(spans, texts, titles["words"].to_pylist()))
        starts = Ragged.from_lists([[start for start, _ in each] for each in words])
        lasts = starts.like(np.array([stop - 1 for each in words for _, stop in each]))
        shapes = 4 * pl.Series(list("".join(texts))).str.contains(r"\p{Lu}").to_numpy().astype("i1")
        shapes[characters.offsets[starts.owner] + starts.values] += 1
        shapes[characters.offsets[lasts.owner] + lasts.values] += 2
        known = word_tags()
        per_word = np.array([known.get(w, 0) for w in flat(titles["words"]).flatten().to_pylist()])
        tags = per_word.astype(np.int8)[((shapes & 1).cumsum() - 1).clip(0)]
        first, last = (starts.offsets[found.title, None] + found.span.clip(0)).T
        span = np.stack([starts.values[first], lasts.values[last]], 1)
        offsets = offsets_of(np.bincount(found.title, minlength=len(titles)))
        return {
            "characters": characters.to_arrow(),
            "shapes": characters.like(shapes).to_arrow(),
            "tags": characters.like(tags).to_arrow(),
            "span": Ragged(np.where(found.span < 0, -1, span).astype("i2"), offsets).to_arrow(),
            "evidence": Ragged(found.evidence.astype(np.float16), offsets).to_arrow(),
        }

    @staticmethod
    def batch(columns: pa.Table | dict[str, pa.Array]) -> Batch:
        names = "characters", "shapes", "tags", "span", "evidence"
        rows = {name: Ragged.from_arrow(columns[name]) for name in names}
        return Batch(
            tensor(rows["characters"].padded(-1)),
            tensor(rows["shapes"].padded()),
            tensor(rows["tags"].padded()),
            tensor(rows["span"].owner[::2]),
            tensor(rows["span"].values).view(-1, 2),
            tensor(rows["evidence"].values).view(-1, EVIDENCE).float(),
        )

    def forward(self, batch: Batch) -> Tensor:
        """Return each candidate's logit."""
        mask = (batch.characters >= 0)[..., None]
        x = self.characters(batch.characters.clamp(min=0)) + self.shapes(batch.shapes)
        x = x + self.tags(batch.tags)
        x = self.dropout(x) * mask  # [B, S, H]
        for depth, layer in enumerate(self.context):  # convolutions that reach 1, 2, 4 aside
            gap, padded = 2**depth, F.pad(x, (0, 0, 2**depth, 2**depth))
            window = torch.cat([padded[:, : -2 * gap], x, padded[:, 2 * gap :]], 2)
            x = x + layer(window).relu() * mask
        x = self.dropout(x)
        opening, closing, inside = self.edges(x).float().chunk(3, 2)
        running = inside.cumsum(1)

        def at(states: Tensor, place: Tensor) -> Tensor:
            return states.flatten(0, 1).index_select(0, batch.owner * x.shape[1] + place)

        first, last = batch.span.clamp(min=0).unbind(1)
        mean = (at(running, last) - at(running - inside, first)) / (last - first + 1)[:, None]
        phrase = (at(opening, first) + at(closing, last) + mean) * (batch.span[:, :1] >= 0)
        title = self.whole(x.sum(1) / mask.sum(1)).index_select(0, batch.owner)
        return self.head(self.evidence(batch.evidence) + (phrase + title) / 4)[:, 0].float()
