"""The default: gather candidates from the title and from similar titles, then rank them.

The ranker weighs each candidate's evidence from the index. For a phrase of the title it also reads
the characters in and around it, which is how it recognises a name that it has never seen.
B titles have up to S characters, and C candidates in all.
"""

from collections.abc import Mapping
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from keygen.data.splits import draw
from keygen.models.base import KeywordModel, Proposal
from keygen.models.hybrid.candidates import EVIDENCE, CandidateFinder, Candidates
from keygen.models.hybrid.index import Index
from keygen.settings import KeywordSettings
from keygen.spelling import keyword_frame
from newsbase.ragged import Ragged, flat, offsets_of
from newsbase.tensors import tensor, to_device
from newsbase.text.vocabulary import Vocabulary, by_frequency
from newsbase.text.words import fold, load_jieba, spans

PROPOSALS = 60
TAGS = "n nr nrt nrfg ns nt nz v vn a d m r i l j t".split()  # noqa: SIM905


class HybridSettings(KeywordSettings):
    epochs: int = Field(4, ge=1)
    learning_rate: float = Field(3e-3, gt=0)
    learning_rate_decay: float = Field(0.5, gt=0, le=1)
    fit_titles: int = Field(200_000, ge=1)
    """The index holds a sample of at most about this many titles."""
    absent_boost: float = Field(1.5, gt=0)
    folds: int = Field(8, ge=2, le=50)
    """A training title gets its candidates from an index without its own fold."""
    hidden_size: int = Field(96, ge=1, le=4096)
    dropout: float = Field(0.3, ge=0, lt=1)


class Batch(NamedTuple):
    characters: Tensor  # [B, S], padded with -1
    shapes: Tensor  # [B, S]: case, and place in the word
    tags: Tensor  # [B, S]: the word's part of speech
    owner: Tensor  # [C]
    span: Tensor  # [C, 2]: first and last character, or -1
    evidence: Tensor  # [C, EVIDENCE]
    labels: Tensor | None


@cache
def word_tags() -> dict[str, int]:
    """Return the part of speech of each word in jieba's dictionary, as a number from 1."""
    numbers = {tag: number for number, tag in enumerate(TAGS, 2)}
    with load_jieba().get_dict_file() as file:
        entries = map(str.split, file.read().decode().splitlines())
        return {word: numbers.get(tag, 1) for word, _, tag in entries}


def _characters(titles: list[str]) -> pa.Array:
    return pa.array([list(fold(title)) for title in titles], pa.list_(pa.string()))


class Hybrid(KeywordModel):
    Settings = HybridSettings
    settings: HybridSettings
    calibrated = True

    def __init__(self, settings: HybridSettings, files: Mapping[str, bytes]) -> None:
        super().__init__(settings, files)
        self.index = Index.load(files["index.safetensors"], files["keys.parquet"])
        self.alphabet = Vocabulary.from_bytes(files["characters.json"])
        hidden = settings.hidden_size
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
        self.dropout = nn.Dropout(settings.dropout)

    @classmethod
    def fit(cls, settings: HybridSettings, corpus: pa.Table) -> dict[str, bytes]:
        alphabet = Vocabulary(by_frequency(_characters(corpus["title"].to_pylist()).flatten(), 3))
        return Index.of(corpus).files() | {"characters.json": alphabet.to_bytes()}

    def remembered(self, corpus: pa.Table) -> dict[str, bytes]:
        return Index.of(corpus).files()

    @cached_property
    def finder(self) -> CandidateFinder:
        return CandidateFinder(self.index)

    def _rows(self, titles: pa.Table, found: Candidates) -> dict[str, pa.Array]:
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

    def examples(self, corpus: pa.Table) -> pa.Table:
        """Find each title's candidates without its own fold, so that it looks like a new one."""
        folds = self.settings.folds
        own, parts = (draw(corpus, "fold") * folds).astype(int), []
        for number in np.unique(own):
            finder = CandidateFinder(
                self.index.only((self.index.fold * folds).astype(int) != number)
            )
            for block in corpus.filter(own == number).to_batches(512):
                titles = pa.Table.from_batches([block])
                found, rows = finder.candidates(titles), keyword_frame(titles)
                asked = pl.DataFrame({"row": found.title.astype(np.int64), "key": found.keys})
                right = asked.join(rows, ["row", "key"], "left", maintain_order="left")["text"]
                offsets = offsets_of(np.bincount(found.title, minlength=len(titles)))
                labels = Ragged(right.is_not_null().to_numpy(), offsets).to_arrow()
                parts.append(pa.table(self._rows(titles, found) | {"labels": labels}))
        return pa.concat_tables(parts).take(np.argsort(np.argsort(own, kind="stable")))

    def batch(self, examples: pa.Table, rng: np.random.Generator | None = None) -> Batch:
        rows = {name: Ragged.from_arrow(examples[name]) for name in examples.column_names}
        return Batch(
            tensor(rows["characters"].padded(-1)),
            tensor(rows["shapes"].padded()),
            tensor(rows["tags"].padded()),
            tensor(rows["span"].owner[::2]),
            tensor(rows["span"].values).view(-1, 2),
            tensor(rows["evidence"].values).view(-1, EVIDENCE).float(),
            tensor(rows["labels"].values) if "labels" in rows else None,
        )

    def logits(self, batch: Batch) -> Tensor:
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

    def forward(self, batch: Batch) -> Tensor:
        assert batch.labels is not None
        logits, labels = self.logits(batch), batch.labels.float()
        total = F.binary_cross_entropy_with_logits(logits, labels, reduction="sum")
        return total / len(batch.characters)

    def propose(self, titles: pa.Table) -> list[list[Proposal]]:
        found = self.finder.candidates(titles)
        batch = self.batch(pa.table(self._rows(titles, found)))
        scores = self.logits(to_device(batch, self.device)).sigmoid().cpu().numpy()
        offsets = offsets_of(np.bincount(found.title, minlength=len(titles)))
        best = Ragged(np.lexsort((-scores, found.title)), offsets).head(PROPOSALS)
        keys, chances = found.keys.gather(best.values).to_list(), scores[best.values].tolist()
        return [
            [Proposal([keys[i]], chances[i]) for i in range(start, stop)]
            for start, stop in pairwise(best.offsets.tolist())
        ]
