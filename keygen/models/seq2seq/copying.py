"""Attention plus copying (See et al., 2017), trained on one keyword at a time (Meng et al., 2017).

Each keyword is its own target sequence, so their order is moot, and beam search ranks them by
probability. A title's unknown words get numbers past the vocabulary, by their first position.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from keygen.models.base import Proposal
from keygen.models.seq2seq.decoding import beam_search
from keygen.models.seq2seq.encoder_decoder import (
    END,
    NEXT,
    PAD,
    START,
    EncoderDecoder,
    Seq2SeqSettings,
    Softmax,
    steps_of,
)
from newsbase.ragged import Ragged, flat
from newsbase.tensors import tensor
from newsbase.text.vocabulary import UNKNOWN

FLOOR = 0.004
"""Less likely keywords are not searched for."""


class CopySettings(Seq2SeqSettings):
    dropout: float = Field(0.3, ge=0, lt=1)
    word_dropout: float = Field(0.1, ge=0, lt=1)
    """Title words hidden in training, so that the model learns to copy words it does not know."""
    beam_width: int = Field(12, ge=2, le=100)


class Batch(NamedTuple):
    titles: Tensor  # [B, S]
    targets: Tensor  # [K keywords, L], from the start mark to the end mark
    owner: Tensor  # [K]
    real: Tensor  # [T]: the decoder's steps that are not padding, among all K × (L - 1)
    softmax: Softmax


class Seq2SeqCopy(EncoderDecoder):
    Settings = CopySettings
    settings: CopySettings
    calibrated = True

    def __init__(self, settings: CopySettings, files: Mapping[str, bytes]) -> None:
        super().__init__(settings, files)
        self.gate = nn.Linear(2 * settings.hidden_size, 1)
        self.count = nn.Linear(settings.hidden_size, 1)
        nn.init.constant_(self.count.bias, 1.0)

    def _numbers(self, words: list[str], title: list[str]) -> list[int]:
        known, size = self.vocabulary.numbers, len(self.vocabulary)
        return [known.get(w, size + title.index(w) if w in title else UNKNOWN) for w in words]

    def _titles(self, rows: pa.Table) -> tuple[list[list[str]], Ragged]:
        titles = [words[: self.settings.title_length] for words in rows["words"].to_pylist()]
        return titles, Ragged.from_lists([self._numbers(t, t) for t in titles], np.int32)

    def examples(self, corpus: pa.Table) -> pa.Table:
        titles, numbered = self._titles(corpus)
        limit = self.settings.keyword_length
        targets = [
            [[START, *self._numbers(words, title), END] for words in each if len(words) <= limit]
            for title, each in zip(titles, corpus["keyword_words"].to_pylist(), strict=True)
        ]
        # A title without a usable keyword has the empty one, so that no batch is without targets.
        targets = [each[:20] or [[START, END]] for each in targets]
        nested = pa.array(targets, pa.list_(pa.list_(pa.int32())))
        return pa.table({"title": numbered.to_arrow(), "targets": nested})

    def batch(self, examples: pa.Table, rng: np.random.Generator) -> Batch:
        titles, nested = Ragged.from_arrow(examples["title"]), flat(examples["targets"])
        targets = Ragged.from_arrow(nested.flatten())
        owner = np.arange(len(titles)).repeat(nested.value_lengths().to_numpy())
        softmax = self.softmax_for(titles, targets, rng=rng)
        return Batch(
            tensor(titles.padded(PAD)),
            tensor(targets.padded(PAD)),
            tensor(owner),
            steps_of(targets),
            softmax,
        )

    def _log_count(self, state: Tensor) -> Tensor:
        """Return the log of the number of keywords that each title is expected to have."""
        return self.count(state[:, 0])[:, 0].float()

    def forward(self, batch: Batch) -> Tensor:
        hidden = torch.rand(batch.titles.shape, device=self.device) < self.settings.word_dropout
        memory, state = self.encode(batch.titles.masked_fill(hidden & (batch.titles > 0), UNKNOWN))
        outputs, features, attention, _ = self.decode(
            batch.targets[:, :-1], state.index_select(0, batch.owner), memory.of(batch.owner)
        )
        assert attention is not None

        def real(padded: Tensor) -> Tensor:
            return padded.flatten(0, 1).index_select(0, batch.real)

        wanted = real(batch.targets[:, 1:])  # [T]
        in_title = batch.titles[batch.owner][:, None] == batch.targets[:, 1:, None]
        copied = real((attention * in_title).sum(2))
        known = wanted < len(self.vocabulary)
        columns = torch.searchsorted(batch.softmax.words, wanted * known)
        logits = self.logits(real(outputs), batch.softmax)
        generated = (-F.cross_entropy(logits, columns, reduction="none")).exp() * known
        gate = self.gate(real(features))[:, 0].float().sigmoid()
        loss = -(gate * copied + (1 - gate) * generated + 1e-12).log().mean()
        counts = (batch.owner == torch.arange(len(state), device=self.device)[:, None]).sum(1)
        return loss + 0.05 * F.poisson_nll_loss(self._log_count(state), counts.float())

    def propose(self, titles: pa.Table) -> list[list[Proposal]]:
        words, numbered = self._titles(titles)
        sources = tensor(numbered.padded(PAD)).to(self.device)
        memory, states = self.encode(sources)

        def step(rows: Tensor, tokens: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
            outputs, features, attention, state = self.decode(
                tokens[:, None], state, memory.of(rows)
            )
            assert attention is not None
            gate = self.gate(features[:, 0]).sigmoid()
            generated = self.logits(outputs[:, 0]).softmax(1).mul_(1 - gate)
            probabilities = F.pad(generated, (0, sources.shape[1]))
            probabilities.scatter_add_(1, sources[rows].clamp(min=0), gate * attention[:, 0])
            probabilities[:, [UNKNOWN, START, NEXT]] = 0
            return probabilities.scatter_(1, tokens[:, None], 0), state  # no word twice running

        width, steps = self.settings.beam_width, self.settings.keyword_length + 1
        found = beam_search(step, states, START, END, width, steps, FLOOR)
        spelled, size = self.vocabulary.words, len(self.vocabulary)
        # The confidence is the chance that one of the title's n keywords is this one.
        return [
            [
                Proposal(
                    [spelled[t] if t < size else title[t - size] for t in tokens], 1 - (1 - p) ** n
                )
                for tokens, p in each
            ]
            for title, each, n in zip(
                words, found, self._log_count(states).exp().tolist(), strict=True
            )
        ]
