"""A factorisation machine (Rendle, 2012) over the TF-IDF words of the history and the candidate.

Departures: Adam on the ranking loss, not MCMC; a word has one factor vector in both fields; and
pairs within the history, which cannot change a ranking, are left out.
"""

from torch import Tensor

from newsbase.tensors import Packed
from newsrec.models.bags import FieldModel, weighted_terms
from newsrec.models.base import Encodings
from newsrec.models.batches import Batch


class LibFm(FieldModel):
    def encode(self, features: dict[str, Packed]) -> Encodings:
        """Pairs within a title: Σ_i<j ⟨v_i, v_j⟩ x_i x_j = (‖Σ v_i x_i‖² - Σ ‖v_i‖² x_i²) / 2."""
        articles, (terms, x) = super().encode(features), weighted_terms(features)
        squares = terms.pool(self.embedding.weight.square().sum(1, keepdim=True), x.square())
        pairs = (self.embedding(features).square().sum(1) - squares[:, 0]) / 2
        return articles | {"linear": articles["linear"] + pairs}

    def score(self, articles: Encodings, batch: Batch) -> Tensor:
        reader, candidate = self.fields(articles, batch)
        return self.first_order(articles, batch) + (reader * candidate).sum(1)
