"""One probability from all opinions on a keyword: a logistic model, fitted on held-out titles."""

from typing import NamedTuple

import numpy as np
import torch
from scipy import optimize, special
from torch import Tensor, nn

NO_OPINION = -9.0
"""The logit of a keyword that a source did not think of."""
NOMINATED = 20
"""How many candidates the classifier and the taxonomy each add to the ranker's."""
START = {
    "ranker_alone": 1.0,
    "alone": 0.0,
    "lead_of_meaning": 1.0,
    "ranker": 0.35,
    "classifier": 0.65,
    "has_output": 0.0,
    "sure_ranker": 0.0,
    "sure_classifier": 0.0,
    "behind_best": 0.0,
    "in_title": 0.0,
    "uses": 0.0,
    "trend_of_weeks": 0.0,
    "trend_of_months": 0.0,
}
"""The weights before any fit. Saved models depend on their order."""
PRIOR = 20.0
"""How strongly the weights are held to their start, so that a few titles move them little."""


class Source(NamedTuple):
    """Logits for a fixed list of keywords, each of which has a column in the index."""

    logits: Tensor  # [titles, keywords]
    columns: np.ndarray

    def best(self, width: int) -> np.ndarray:
        """Return each title's likeliest keywords, as `title * width + column`."""
        best = self.logits.topk(min(NOMINATED, len(self.columns))).indices.numpy()
        return (np.arange(len(best))[:, None] * width + self.columns[best]).ravel()

    def at(self, titles: np.ndarray, columns: np.ndarray, otherwise: float) -> np.ndarray:
        order = np.argsort(self.columns, kind="stable")
        places = order[np.searchsorted(self.columns, columns, sorter=order) % len(order)]
        values = self.logits.numpy()[titles, places]
        return np.where(self.columns[places] == columns, values, otherwise)


class Opinions(NamedTuple):
    """What is known about each candidate."""

    ranker: np.ndarray
    classifier: np.ndarray
    """Its logit, or NaN for a keyword that has no output."""
    best_of_classifier: np.ndarray
    """The highest logit of any output for the same title."""
    meaning: np.ndarray
    in_title: np.ndarray
    uses: np.ndarray
    """How many titles of the index have the keyword."""
    trends: np.ndarray
    """[2, candidates]: the log of its recent use over its usual use, by weeks and by months."""

    def features(self) -> np.ndarray:
        has_output = ~np.isnan(self.classifier)
        classifier, alone = np.nan_to_num(self.classifier), ~has_output
        lead = np.where(self.meaning > NO_OPINION, self.meaning - self.ranker, 0).clip(0)
        values = {
            "ranker_alone": self.ranker * alone,
            "alone": alone,
            "lead_of_meaning": lead * (self.uses < 2),
            "ranker": self.ranker.clip(NO_OPINION) * has_output,
            "classifier": classifier,
            "has_output": has_output,
            "sure_ranker": (self.ranker + 2).clip(0),
            "sure_classifier": (classifier + 2).clip(0) * has_output,
            "behind_best": (classifier - self.best_of_classifier) * has_output,
            "in_title": self.in_title * has_output,
            "uses": (np.log1p(self.uses) - 4) * has_output,
            "trend_of_weeks": self.trends[0],
            "trend_of_months": self.trends[1],
        }
        return np.stack([values[name] for name in START], 1, dtype=np.float32)


class Blend(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        # A parameter, so that it is kept with the weights of the best epoch.
        self.weights = nn.Parameter(torch.tensor(list(START.values())), requires_grad=False)
        self.start = self.weights.numpy().copy()

    def inherit(self, previous: "Blend") -> None:
        self.weights.copy_(previous.weights)
        self.start = self.weights.numpy().copy()

    def chances(self, features: np.ndarray) -> np.ndarray:
        return special.expit(features @ self.weights.cpu().numpy())

    def fit(self, features: np.ndarray, right: np.ndarray) -> None:
        def loss_and_gradient(change: np.ndarray) -> tuple[float, np.ndarray]:
            logits = features @ (self.start + change)
            loss = (np.logaddexp(0, logits) - logits * right).sum() + PRIOR * change @ change / 2
            return loss, (special.expit(logits) - right) @ features + PRIOR * change

        change = optimize.minimize(loss_and_gradient, np.zeros(len(START)), jac=True).x
        self.weights.copy_(torch.tensor(self.start + change))
