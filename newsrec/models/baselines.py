"""Two baselines that learn nothing, for any model to beat."""

from torch import Tensor

from newsbase.tensors import Packed
from newsrec.models.base import Encodings, Question, RecModel, SignalModel
from newsrec.models.batches import Batch

PRIME = 2**31 - 1


class Unlearned(RecModel):
    features = ("identity",)

    def encode(self, features: dict[str, Packed]) -> Encodings:
        return {"number": features["identity"].values}


class Random(Unlearned):
    """A hash of the seed, the history and the candidate: arbitrary, but the same every time."""

    def score(self, articles: Encodings, batch: Batch) -> Tensor:
        numbers, history = articles["number"], batch.history
        read = numbers[history.values].long()
        reader = read.new_full([history.rows], self.settings.seed).index_add(0, history.owner, read)
        mixed = (
            reader[batch.candidates.owner] * 48_271 + numbers[batch.candidates.values].long()
        ) % PRIME
        for _ in range(3):
            mixed = (mixed * mixed + 16_807) % PRIME
        return mixed / PRIME


class Popular(Unlearned, SignalModel):
    """The same for every reader: the recent click rate, or over the catalogue the most read."""

    @property
    def signals(self) -> list[str]:
        return ["click_lift_16h", "read_share_1h"]

    def combine(self, signals: Tensor, question: Question) -> Tensor:
        return signals[:, question]
