"""What one model makes of a catalogue's articles."""

import numpy as np
import pyarrow as pa
import torch

from newsbase.tensors import tensor
from newsrec.models.base import Encodings
from newsrec.ranker import Ranker
from newsrec.recommend.catalogue import Catalogue
from newsrec.scorer import Scorer
from newsrec.signals.evidence import Articles

TOPIC = "signal topic"


class Encoded:
    """A model's encodings, by the rows of a catalogue that several models can share."""

    def __init__(self, ranker: Ranker, catalogue: Catalogue) -> None:
        self.ranker, self._catalogue = ranker, catalogue
        self._storage: Encodings = {TOPIC: torch.zeros(0, dtype=torch.int64)}

    def put(self, rows: np.ndarray, articles: pa.Table, encodings: Encodings) -> None:
        topics = tensor(self.ranker.topics_for_signals(articles, encodings).astype(np.int64))
        size = len(self._catalogue.ids)
        for name, values in (encodings | {TOPIC: topics}).items():
            stored = self._storage.get(name, values[:0])
            if len(stored) < size:
                room = stored.new_zeros(size + size // 4 - len(stored), *stored.shape[1:])
                stored = self._storage[name] = torch.cat([stored, room])
            stored[tensor(rows)] = values

    def scorer(self) -> Scorer:
        """Return the model over the catalogue's rows. It holds until the next change."""
        catalogue, columns = self._catalogue, self._catalogue.columns
        encodings = {name: each[: len(catalogue.ids)] for name, each in self._storage.items()}
        topics = encodings.pop(TOPIC).numpy()
        articles = Articles(
            encodings,
            columns["number"],
            catalogue.titles,
            columns["is_titled"],
            topics,
            self.ranker.shares_of(topics),
            columns["published"],
            columns["added"],
        )
        return self.ranker.scorer_over(articles)
