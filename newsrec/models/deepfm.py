"""DeepFM (Guo et al., 2017): a factorisation machine and a perceptron on the same embeddings.

Departure: its fields are one-hot, and these two are TF-IDF bags of words.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from newsrec.models.bags import BagSettings, FieldModel
from newsrec.models.base import Encodings
from newsrec.models.batches import Batch
from newsrec.models.layers import perceptron


class DeepFm(FieldModel):
    def __init__(self, settings: BagSettings, extractors: Mapping[str, Any], topics: int) -> None:
        super().__init__(settings, extractors, topics)
        self.deep = perceptron(2 * settings.embedding_size, *[settings.hidden_size] * 2, 1)

    def score(self, articles: Encodings, batch: Batch) -> Tensor:
        reader, candidate = self.fields(articles, batch)
        machine = self.first_order(articles, batch) + (reader * candidate).sum(1)
        return machine + self.deep(torch.cat([reader, candidate], 1))[:, 0]
