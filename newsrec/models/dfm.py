"""The deep fusion model (Lian et al., 2018): stacks of different depths, fused by attention.

Departures: the only features are the words of titles, so attention weighs the stacks rather than
channels of features; and the input includes the product of the two fields.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from newsrec.models.bags import BagSettings, FieldModel
from newsrec.models.base import Encodings
from newsrec.models.batches import Batch
from newsrec.models.layers import Attention, perceptron

DEPTHS = (1, 2, 3)


class Dfm(FieldModel):
    def __init__(self, settings: BagSettings, extractors: Mapping[str, Any], topics: int) -> None:
        super().__init__(settings, extractors, topics)
        width, hidden = 3 * settings.embedding_size, settings.hidden_size
        self.stacks = nn.ModuleList(perceptron(width, *[hidden] * depth) for depth in DEPTHS)
        self.attention = Attention(hidden, hidden)
        self.output = nn.Linear(hidden, 1)

    def score(self, articles: Encodings, batch: Batch) -> Tensor:
        reader, candidate = self.fields(articles, batch)
        x = torch.cat([reader, candidate, 10 * reader * candidate], 1)
        levels = torch.stack([stack(x).relu() for stack in self.stacks], 1)  # [C, depths, H]
        fused = (self.attention(levels).softmax(1)[..., None] * levels).sum(1)
        return self.first_order(articles, batch) + self.output(fused)[:, 0]
