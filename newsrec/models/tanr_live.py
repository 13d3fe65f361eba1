"""TANR's ideas on a pretrained sentence encoder, plus what readers are clicking now.

    score = weights · signals  +  gate · network(signals)

Each `Question` has its own weights and network. The weights are solved for first. The training loop
then fits the network to what they leave, and its gate opens only if validation shows a clear gain.
"""

import copy
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from pydantic import Field, field_validator, model_validator
from scipy import optimize
from torch import Tensor, nn
from torch.nn import functional as F

from newsbase.tensors import Packed
from newsrec.features.sentences import SentenceSettings
from newsrec.kernels.compiled import one_blas_thread
from newsrec.models.base import Encodings, Question, RecModel, SignalModel, TrainingArticles
from newsrec.models.headlines import HeadlineEncoder
from newsrec.signals.definitions import GROUPS, SIGNALS

START = {
    Question.SHOWN: {
        "attention": 2.0,
        "coarse_match": 0.5,
        "shared_words": 1.0,
        "shared_tags": 0.25,
        "topic_lift": 0.1,
        "click_lift_16h": 0.5,
        "attention_lift_4h": 0.4,
        "read_share_1h": 0.1,
        "age": -0.1,
        "times_seen": -0.4,
        "already_read": -1.0,
    },
    Question.CATALOGUE: {
        "attention": 2.0,
        "shared_words": 0.5,
        "shared_tags": 0.25,
        "topic_lift": 0.2,
        "read_share_20m": 0.8,
        "read_share_4h": 0.3,
        "click_lift_4h": 0.3,
        "read_next_3d": 0.6,
        "read_together_3d": 0.3,
        "age": -0.3,
        "times_seen": -0.5,
    },
}
"""The weights before training. A model with no logs keeps them, and few clicks move them little."""
PROMOTION = ("reach", "attention_share", "list_length", "unseen")
"""These signals say only how much the site shows an article. Lists do not learn from them, or they
would go on showing whatever they have shown."""


class TanrLiveSettings(SentenceSettings):
    epochs: int = Field(12, ge=1)
    patience: int = Field(3, ge=1)
    batch_size: int = Field(256, ge=1)
    learning_rate: float = Field(0.01, gt=0)
    learning_rate_decay: float = Field(0.75, gt=0, le=1)
    weight_decay: float = Field(0.5, ge=0, le=10)
    history: int = Field(100, ge=1, le=1000)
    negatives: int = Field(32, ge=1, le=1000)
    topic_weight: float = Field(0.2, ge=0)
    """The weight of the predicted topics in the cosine of two headlines. At 0 there are none."""
    news_attention: bool = True
    """If false, every click in the history weighs the same."""
    signals: list[str] = Field(["all"], min_length=1)
    """Signals or groups of them, or `all`. One with `-` before it is left out."""
    hidden_size: int = Field(64, ge=0, le=1024)
    """The width of the network's two layers. At 0 the model stays linear."""
    prior: float = Field(60.0, gt=0)
    """How strongly the weights are held to their start, in clicks' worth of evidence."""
    max_clicks: int = Field(100_000, ge=1)
    """About the most clicks on shown articles to learn from. The counts use every event."""
    training_lists: int = Field(20_000, ge=0)
    """About the most shortlists of the catalogue to learn from."""
    base_model: str | None = None
    """The folder of a trained model of text, such as `tanr-plm`, whose score becomes a signal."""

    @model_validator(mode="after")
    def _with_base_score(self) -> Self:
        """`base_score` is among the signals exactly if there is a base model."""
        others = [name for name in self.signals if name != "base_score"]
        self.signals[:] = [*others, "base_score"] if self.base_model else others
        return self

    @field_validator("signals", mode="before")
    @classmethod
    def _by_name(cls, given: Any) -> list[str]:
        """Replace groups by their signals, so that a saved model names each of its own."""
        entries = [
            str(each).strip() for each in (given.split(",") if type(given) is str else given)
        ]
        groups = {"all": list(SIGNALS), **GROUPS, **{name: [name] for name in SIGNALS}}
        chosen = dict.fromkeys(SIGNALS if entries and entries[0].startswith("-") else [])
        for entry in entries:
            if (names := groups.get(entry.removeprefix("-"))) is None:
                raise ValueError(f"'{entry}' is no signal, and none of {', '.join(GROUPS)}")
            chosen |= dict.fromkeys(names)
            if entry.startswith("-"):
                chosen = {name: None for name in chosen if name not in names}
        return list(chosen)


class Clicks(NamedTuple):
    """B clicks, each with up to K non-clicks after it."""

    signals: Tensor  # [B, 1 + K, signals]
    is_real: Tensor  # [B, 1 + K], false for padding


def click_losses(scores: Tensor, is_real: Tensor, question: Question) -> Tensor:
    """Return each click's loss.

    Among shown articles it meets each non-click alone, which follows AUC. Over the catalogue it
    meets all at once, which follows the top of the list.
    """
    margins = scores - scores[:, :1]
    if question == Question.CATALOGUE:
        return margins.masked_fill(~is_real, -1e30).logsumexp(1)
    return (F.softplus(margins[:, 1:]) * is_real[:, 1:]).sum(1) / is_real[:, 1:].sum(1)


def _network(signals: int, width: int) -> nn.Sequential:
    last = nn.Linear(width, 1, bias=False)
    nn.init.zeros_(last.weight)
    layers = nn.Linear(signals, width), nn.SiLU(), nn.Linear(width, width), nn.SiLU()
    return nn.Sequential(*layers, last)


class TanrLive(SignalModel):
    Settings = TanrLiveSettings
    settings: TanrLiveSettings
    features = ("sentence", "hashed_terms", "hashed_tags")
    story_encoding = "vector"
    weights: Tensor
    """[questions, signals]"""
    mean: Tensor
    scale: Tensor
    """With `mean`, what standardises the signals for each question's network."""
    sharpness: Tensor

    def __init__(
        self, settings: TanrLiveSettings, extractors: Mapping[str, Any], topics: int
    ) -> None:
        super().__init__(settings, extractors, topics)
        width = extractors["sentence"].encoder.width
        self.headlines = HeadlineEncoder(width, topics, settings.topic_weight)
        self.register_buffer("sharpness", torch.tensor(2.0))
        self.register_buffer("weights", self.starting_weights())
        self.register_buffer("mean", torch.zeros_like(self.weights))
        self.register_buffer("scale", torch.ones_like(self.weights))
        self.networks = None
        if size := settings.hidden_size:
            self.networks = nn.ModuleList(_network(len(self.signals), size) for _ in Question)
            # A parameter, so that it is kept with the weights of the best epoch.
            self.gates = nn.Parameter(torch.zeros(len(Question)), requires_grad=False)

    @property
    def signals(self) -> list[str]:
        return self.settings.signals

    @property
    def focus(self) -> float:  # type: ignore[override]
        return float(self.sharpness) * self.settings.news_attention

    def starting_weights(self) -> Tensor:
        return torch.tensor([[START[q].get(name, 0.0) for name in self.signals] for q in Question])

    def inherit(self, previous: RecModel) -> None:
        """Go on from the previous weights, by name. Its networks fit only the same signals."""
        assert isinstance(previous, TanrLive)
        if previous.signals == self.signals and bool(previous.networks) == bool(self.networks):
            super().inherit(previous)
            return
        self.headlines.mixing, self.sharpness = previous.headlines.mixing, previous.sharpness
        for name in set(self.signals) & set(previous.signals):
            old = previous.weights[Question.SHOWN, previous.signals.index(name)]
            self.weights[Question.SHOWN, self.signals.index(name)] = old

    def fit(self, articles: TrainingArticles) -> None:
        self.headlines.fit(articles)

    def encode(self, features: dict[str, Packed]) -> Encodings:
        return self.headlines(*(features[name].values for name in self.features))

    def topic_logits(self, articles: Encodings) -> Tensor | None:
        return articles["topics"] if self.headlines.topics else None

    def _scale(self, clicks: Clicks, question: Question) -> Tensor:
        """Return the factors that standardise the signals. A factor of 0 leaves one out."""
        spread = clicks.signals[clicks.is_real].std(0).clamp(min=0.1)  # or rare ones weigh hugely
        is_used = [question == Question.SHOWN or not n.startswith(PROMOTION) for n in self.signals]
        return torch.tensor(is_used) / spread

    def solve(self, clicks: Clicks, question: Question, start: Tensor) -> None:
        """Fit one question's weights, pulled towards `start`, by minimising the loss exactly."""
        scale = self._scale(clicks, question)

        def loss_and_gradient(values: np.ndarray) -> tuple[float, np.ndarray]:
            change = torch.tensor(values, dtype=torch.float32, requires_grad=True)
            scores = clicks.signals @ (start + change * scale)
            losses = click_losses(scores, clicks.is_real, question).double()
            loss = (losses.sum() + self.settings.prior * change.square().sum() / 2) / len(losses)
            return loss.item(), torch.autograd.grad(loss, change)[0].double().numpy()

        least = np.where([SIGNALS[name].helps for name in self.signals], -start / scale, -np.inf)
        with one_blas_thread():
            change = optimize.minimize(
                loss_and_gradient,
                least.clip(0),
                jac=True,
                bounds=optimize.Bounds(least),
                options={"maxiter": 100, "ftol": 1e-7},
            ).x
        self.weights[question] = start + torch.tensor(change, dtype=torch.float32) * scale

    def standardise(self, clicks: Clicks, question: Question) -> None:
        self.mean[question] = clicks.signals[clicks.is_real].mean(0)
        self.scale[question] = self._scale(clicks, question)

    def linear(self, signals: Tensor, question: Question) -> Tensor:
        return signals @ self.weights[question]

    def correction(self, signals: Tensor, question: Question) -> Tensor:
        """Return the network's output, less that for signals of 0."""
        assert self.networks is not None
        network, mean, scale = self.networks[question], self.mean[question], self.scale[question]
        return (network((signals - mean) * scale) - network(-mean * scale))[..., 0]

    def combine(self, signals: Tensor, question: Question) -> Tensor:
        scores = self.linear(signals, question)
        if self.networks is not None and self.gates[question]:
            return scores + self.correction(signals, question)
        return scores

    def stages(self, signals: Tensor, question: Question) -> list[Tensor]:
        scores = self.linear(signals, question)
        return [scores, scores + self.correction(signals, question)] if self.networks else [scores]

    def forward(self, batch: dict[Question, Clicks]) -> Tensor:  # type: ignore[override]
        """Return the loss with the gates open."""
        losses = []
        for question, clicks in batch.items():
            with torch.autocast(clicks.signals.device.type, enabled=False):  # too small to gain
                scores = self.stages(clicks.signals, question)[-1]
            losses.append(click_losses(scores, clicks.is_real, question))
        return torch.cat(losses).mean()

    def untrained(self) -> "TanrLive":
        """Return a copy with the starting weights."""
        model = copy.deepcopy(self)
        model.weights, model.networks = self.starting_weights(), None
        return model
