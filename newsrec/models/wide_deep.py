"""Wide & Deep (Cheng et al., 2016): a linear model with crossed features, plus a perceptron.

Departures: the cross is "this word is in both the history and the candidate", hashed into a fixed
number of cells; and both parts are trained by Adam.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from newsbase.tensors import Packed
from newsrec.models.bags import BagSettings, FieldModel, weighted_terms
from newsrec.models.base import Encodings
from newsrec.models.batches import Batch
from newsrec.models.layers import perceptron

CELLS = 512
CROSS_SCALE = 30
"""Products of TF-IDF weights are tiny; this lets their weights learn at the common rate."""


class WideDeep(FieldModel):
    def __init__(self, settings: BagSettings, extractors: Mapping[str, Any], topics: int) -> None:
        super().__init__(settings, extractors, topics)
        self.cross = nn.Parameter(torch.zeros(CELLS))
        self.deep = perceptron(2 * settings.embedding_size, *[settings.hidden_size] * 2, 1)

    def encode(self, features: dict[str, Packed]) -> Encodings:
        terms, x = weighted_terms(features)
        signs = 1 - (terms.values * 2_654_435_761 >> 15 & 2)  # so that collisions cancel out
        cells = x.new_zeros(terms.rows, CELLS)
        cells.index_put_((terms.owner, terms.values % CELLS), x * signs, accumulate=True)
        return super().encode(features) | {"cells": cells}

    def score(self, articles: Encodings, batch: Batch) -> Tensor:
        crossed = CROSS_SCALE * torch.mul(*self.fields(articles, batch, "cells"))
        wide = self.first_order(articles, batch) + crossed @ self.cross
        return wide + self.deep(torch.cat(self.fields(articles, batch), 1))[:, 0]
