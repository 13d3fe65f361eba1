"""The paper's two generators: all of a title's keywords as one sequence, decoded greedily."""

from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor
from torch.nn import functional as F

from keygen.models.base import Proposal
from keygen.models.seq2seq.decoding import beam_search
from keygen.models.seq2seq.encoder_decoder import (
    END,
    MARKS,
    NEXT,
    PAD,
    START,
    EncoderDecoder,
    Softmax,
    steps_of,
)
from keygen.spelling import key_of
from newsbase.ragged import Ragged
from newsbase.tensors import tensor
from newsbase.text.vocabulary import UNKNOWN
from newsbase.training.batching import LENGTH

MAX_STEPS = 32


class Batch(NamedTuple):
    titles: Tensor  # [B, S]
    targets: Tensor  # [B, L], from the start mark to the end mark
    real: Tensor  # [T]: the decoder's steps that are not padding, among all B × (L - 1)
    softmax: Softmax


class Seq2SeqAttention(EncoderDecoder):
    def _titles(self, rows: pa.Table) -> Ragged:
        limit, (start, end, _) = self.settings.title_length, MARKS
        marked = [[start, *words[:limit], end] for words in rows["words"].to_pylist()]
        return self.vocabulary.encode(pa.array(marked, pa.list_(pa.string())))

    def _target(self, title: list[str], keywords: list[list[str]]) -> list[int]:
        """Return the keywords as one sequence, in an order that a decoder can learn.

        Those in the title come first, by position, and then the others, commonest first.
        """
        text, ordered = key_of(title), []
        for words in keywords:
            numbers = [self.vocabulary.numbers.get(word, UNKNOWN) for word in words]
            if 0 < len(numbers) <= self.settings.keyword_length and UNKNOWN not in numbers:
                ordered.append((text.find(key_of(words)) % (len(text) + 1), max(numbers), numbers))
        tokens = [START]
        for *_, numbers in sorted(ordered)[: self.settings.max_keywords]:
            if len(tokens) + len(numbers) <= MAX_STEPS:
                tokens += [*numbers, NEXT]
        return [*tokens[: max(len(tokens) - 1, 1)], END]

    def examples(self, corpus: pa.Table) -> pa.Table:
        columns = corpus["words"].to_pylist(), corpus["keyword_words"].to_pylist()
        targets = Ragged.from_lists(list(map(self._target, *columns)), np.int32)
        titles = self._titles(corpus)
        length = targets.lengths // 3 * 256 + titles.lengths  # by target, and then by title
        return pa.table({"title": titles.to_arrow(), "target": targets.to_arrow(), LENGTH: length})

    def batch(self, examples: pa.Table, rng: np.random.Generator) -> Batch:
        titles, targets = (Ragged.from_arrow(examples[name]) for name in ("title", "target"))
        softmax = self.softmax_for(titles, targets, rng=rng)
        return Batch(
            tensor(titles.padded(PAD)), tensor(targets.padded(PAD)), steps_of(targets), softmax
        )

    def forward(self, batch: Batch) -> Tensor:
        memory, state = self.encode(batch.titles)
        outputs = self.decode(batch.targets[:, :-1], state, memory)[0]
        wanted = batch.targets[:, 1:].flatten()[batch.real]
        logits = self.logits(outputs.flatten(0, 1).index_select(0, batch.real), batch.softmax)
        classes = torch.searchsorted(batch.softmax.words, wanted)
        # A batch holds targets of like length. A mean over its steps would favour short ones.
        return F.cross_entropy(logits, classes, reduction="sum") / len(batch.titles)

    def propose(self, titles: pa.Table) -> list[list[Proposal]]:
        memory, states = self.encode(tensor(self._titles(titles).padded(PAD)).to(self.device))
        chances = torch.ones(len(titles), MAX_STEPS)
        steps = iter(range(MAX_STEPS))

        def step(rows: Tensor, tokens: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
            outputs, _, _, state = self.decode(tokens[:, None], state, memory.of(rows))
            logits = self.logits(outputs[:, 0])
            logits[:, [UNKNOWN, START]] = -torch.inf
            probabilities = logits.scatter_(1, tokens[:, None], -torch.inf).softmax(1)
            chances[rows.cpu(), next(steps)] = probabilities.amax(1).cpu()
            return probabilities, state

        found = beam_search(step, states, START, END, width=1, steps=MAX_STEPS, floor=-1)
        return [
            self._keywords(best.tokens, each)
            for (best,), each in zip(found, chances.tolist(), strict=True)
        ]

    def _keywords(self, tokens: list[int], chances: list[float]) -> list[Proposal]:
        """Split a sequence into keywords, each scored by the probability of its words."""
        proposals = []
        for is_mark, run in groupby(zip(tokens, chances, strict=False), lambda x: x[0] == NEXT):
            numbers, odds = zip(*run, strict=True)
            if not is_mark and len(numbers) <= self.settings.keyword_length:
                words = [self.vocabulary.words[number] for number in numbers]
                proposals.append(Proposal(words, float(np.prod(odds))))
        return sorted(proposals, key=lambda proposal: -proposal.score)


class Seq2Seq(Seq2SeqAttention):
    attends = False
