"""The LSTM encoder-decoder of Chen, "Research on Keyword Generation of News Title based on
Attention Mechanism", as the three Seq2Seq models share it.

B titles have up to S words. The decoder takes T steps in all, over a vocabulary of V.
"""

import math
from collections.abc import Mapping
from typing import ClassVar, NamedTuple

import numpy as np
import pyarrow as pa
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from keygen.models.base import KeywordModel
from keygen.settings import KeywordSettings
from newsbase.layers import dropout
from newsbase.ragged import Ragged, flat
from newsbase.tensors import tensor
from newsbase.text.vocabulary import UNKNOWN, Vocabulary, by_frequency

MARKS = ("<start>", "<end>", "<next>")
START, END, NEXT = 1, 2, 3
PAD = -1


class Seq2SeqSettings(KeywordSettings):
    epochs: int = Field(30, ge=1)
    patience: int = Field(2, ge=1)
    learning_rate: float = Field(6e-3, gt=0)
    learning_rate_decay: float = Field(0.9, gt=0, le=1)
    embedding_size: int = Field(64, ge=1, le=4096)
    hidden_size: int = Field(128, ge=2, le=4096, multiple_of=2)
    dropout: float = Field(0.2, ge=0, lt=1)
    vocabulary_size: int = Field(40_000, ge=1)
    min_count: int = Field(3, ge=1)
    """Words that are rarer in titles and keywords together are unknown."""
    sampled_words: int = Field(1024, ge=0)
    """Training estimates the softmax from this many words beyond the batch's; 0 uses all."""
    title_length: int = Field(40, ge=1, le=200)
    """How many of a title's first words count."""
    keyword_length: int = Field(6, ge=1, le=50)
    """Training skips keywords of more words."""

    gains_from_cpu_bf16: ClassVar[bool] = False


class Memory(NamedTuple):
    """Encoded titles."""

    states: Tensor  # [B, S, H]
    embedded: Tensor  # [B, S, E]
    mask: Tensor  # [B, S]

    def of(self, titles: Tensor) -> "Memory":
        return Memory(*(part.index_select(0, titles) for part in self))


class Softmax(NamedTuple):
    """The words over which a training step normalises."""

    words: Tensor
    log_weights: Tensor
    """The log of the number of words that each sampled word stands for."""


def steps_of(targets: Ragged) -> Tensor:
    """Return where the real steps lie among those of the padded targets, laid end to end."""
    return tensor(np.flatnonzero(targets.padded(PAD)[:, 1:] != PAD))


class EncoderDecoder(KeywordModel):
    Settings = Seq2SeqSettings
    settings: Seq2SeqSettings
    attends: ClassVar[bool] = True

    def __init__(self, settings: Seq2SeqSettings, files: Mapping[str, bytes]) -> None:
        super().__init__(settings, files)
        self.vocabulary = Vocabulary.from_bytes(files["vocabulary.json"])
        width, hidden = settings.embedding_size, settings.hidden_size
        self.embedding = nn.Embedding(len(self.vocabulary), width)
        nn.init.normal_(self.embedding.weight, std=0.1)
        self.forwards = nn.LSTM(width, hidden // 2, batch_first=True)
        self.backwards = nn.LSTM(width, hidden // 2, batch_first=True)
        self.decoder = nn.LSTM(width, hidden, batch_first=True)
        if self.attends:
            self.query = nn.Linear(hidden, hidden)
        self.output = nn.Linear(2 * hidden, width)
        self.word_bias = nn.Parameter(torch.zeros(len(self.vocabulary)))

    @classmethod
    def fit(cls, settings: Seq2SeqSettings, corpus: pa.Table) -> dict[str, bytes]:
        in_keywords = flat(corpus["keyword_words"]).flatten().flatten()
        everywhere = pa.concat_arrays([flat(corpus["words"]).flatten(), in_keywords])
        common = by_frequency(everywhere, settings.min_count)[: settings.vocabulary_size]
        return {"vocabulary.json": Vocabulary([*MARKS, *common]).to_bytes()}

    def dropout(self, x: Tensor) -> Tensor:
        return dropout(x, self.settings.dropout, self.training)

    def embed(self, tokens: Tensor) -> Tensor:
        """Look tokens up. Padding, and numbers past the vocabulary, are read as unknown."""
        known = (tokens > 0) & (tokens < len(self.vocabulary))
        return self.dropout(self.embedding(torch.where(known, tokens, UNKNOWN)))

    def encode(self, titles: Tensor) -> tuple[Memory, Tensor]:
        """Titles [B, S] -> their memory, and the decoder's first state [B, 2, H]."""
        mask, embedded = titles != PAD, self.embed(titles)
        # Reversing within each title keeps padding last, which is far faster than packing.
        last = mask.sum(1, keepdim=True) - 1
        mirror = (last - torch.arange(titles.shape[1], device=titles.device)).clamp(min=0)

        def mirrored(x: Tensor) -> Tensor:
            return x.gather(1, mirror[..., None].expand_as(x))

        with torch.autocast(titles.device.type, enabled=False):
            ahead, behind = self.forwards(embedded)[0], self.backwards(mirrored(embedded))[0]
        final = torch.cat([ahead, behind], 2)[
            torch.arange(len(titles), device=last.device), last[:, 0]
        ]
        states = torch.cat([ahead, mirrored(behind)], 2)
        return Memory(states, embedded, mask), torch.stack([final, final], 1)

    def decode(
        self, tokens: Tensor, state: Tensor, memory: Memory
    ) -> tuple[Tensor, Tensor, Tensor | None, Tensor]:
        """Tokens [B, L] -> outputs [B, L, E], features [B, L, 2H], attention [B, L, S], state."""
        with torch.autocast(tokens.device.type, enabled=False):
            first = (state[None, :, 0].contiguous(), state[None, :, 1].contiguous())
            hidden, (h, c) = self.decoder(self.embed(tokens), first)
        if self.attends:
            logits = (self.query(hidden) @ memory.states.mT).float()
            attention = logits.masked_fill(~memory.mask[:, None], -math.inf).softmax(2)
            context, attended = attention @ memory.states, attention @ memory.embedded
        else:  # the same summary at every step
            shares = memory.mask[:, None] / memory.mask.sum(1)[:, None, None]
            attention, attended = None, 0
            context = (shares @ memory.states).expand_as(hidden)
        features = self.dropout(torch.cat([hidden, context], 2))
        return self.output(features) + attended, features, attention, torch.stack([h[0], c[0]], 1)

    def logits(self, outputs: Tensor, softmax: Softmax | None = None) -> Tensor:
        """[T, E] -> [T, V]. Words are predicted by their own embeddings, which halves their number
        of weights and lets attention to a word favour that word.
        """
        table: Tensor = self.embedding.weight
        bias: Tensor = self.word_bias
        if softmax is not None:
            table = table.index_select(0, softmax.words)
            bias = bias.index_select(0, softmax.words) + softmax.log_weights
        return F.linear(outputs, table, bias).float()

    def softmax_for(self, *rows: Ragged, rng: np.random.Generator) -> Softmax:
        """Choose the commonest words, all those in `rows`, and a sample of the others."""
        size, sample = len(self.vocabulary), self.settings.sampled_words
        weights = np.zeros(size, np.float32)
        weights[: sample // 2 + len(MARKS) + 1 if sample else size] = 1
        for each in rows:
            weights[each.values[each.values < size]] = 1
        others = np.flatnonzero(weights == 0)
        if len(others):
            drawn = rng.choice(others, min(sample - sample // 2, len(others)), replace=False)
            weights[drawn] = len(others) / len(drawn)
        words = np.flatnonzero(weights)
        return Softmax(tensor(words), tensor(np.log(weights[words])))
