"""A pretrained sentence encoder, fine-tuned with one output for each recurring keyword."""

import math
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from newsbase.text.sentence_network import SentenceNetwork, Tokens
from newsbase.text.sentences import SentenceEncoder, Tokenize

SHARPNESS = 10.0
"""Title vectors have this length, so that a cosine with an output's row is a usable logit."""
MAX_TOKENS = 96
HEAD_SHARE = 0.4
"""The outputs' share of the learning rate."""


class Classifier(nn.Module):
    def __init__(
        self, files: Mapping[str, bytes], outputs: int, layers: int, encoder_share: float
    ) -> None:
        super().__init__()
        self.tokenize = Tokenize(files, MAX_TOKENS)
        self.encoder = SentenceNetwork(files)
        self.encoder.tune_only(layers)
        self.head = nn.Linear(SentenceEncoder(files).width, outputs)
        self.encoder.rate_share = encoder_share  # type: ignore[assignment]
        self.head.rate_share = HEAD_SHARE  # type: ignore[assignment]

    @torch.no_grad()
    def start_outputs(
        self, outputs: np.ndarray, texts: list[str], shares: np.ndarray, titles: list[str]
    ) -> None:
        """Start each output from its keyword's vector, with a bias that matches its frequency."""
        if texts:
            rows, usual = (self.encoder.encode(self.tokenize(each)) for each in (texts, titles))
            odds = (SHARPNESS * usual @ rows.T).logsumexp(0) - math.log(len(titles))
            self.head.weight[outputs] = rows
            self.head.bias[outputs] = torch.tensor(np.log(shares), dtype=torch.float32) - odds

    @torch.no_grad()
    def inherit(self, previous: "Classifier", old_outputs: np.ndarray) -> None:
        """Copy the encoder and the kept outputs. `old_outputs` has -1 for an output that is new."""
        self.encoder.load_state_dict(previous.encoder.state_dict())
        old = torch.tensor(old_outputs)
        self.head.weight[old >= 0] = previous.head.weight[old[old >= 0]]
        self.head.bias[old >= 0] = previous.head.bias[old[old >= 0]]

    def logits(self, texts: list[str]) -> Tensor:
        """Return [texts, outputs]."""
        return self.head(SHARPNESS * self.encoder.encode(self.tokenize(texts)))

    def forward(self, tokens: Tokens, rows: Tensor, outputs: Tensor, is_taught: Tensor) -> Tensor:
        """Return each title's loss. `rows` and `outputs` pair the titles with their keywords."""
        logits = self.head(SHARPNESS * self.encoder(tokens)).float()
        return (F.softplus(logits) * is_taught).sum(1).index_add(0, rows, -logits[rows, outputs])
