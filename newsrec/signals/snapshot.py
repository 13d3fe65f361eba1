"""The counts of all events so far, in a form from which any model can go on."""

from dataclasses import dataclass, field, replace

import numpy as np
import safetensors.numpy

from newsbase.io.times import HOUR
from newsrec.data.schema import MISSING
from newsrec.scorer import Scorer
from newsrec.signals.counts import COARSE, HALF_LIVES, Counts
from newsrec.signals.events import Events
from newsrec.signals.keys import Numbering
from newsrec.signals.readership import Readership
from newsrec.signals.state import Tally

LANDMARKS = 1_000


def mapping_between(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Return the matrix that best turns one model's coarse vectors into another's."""
    return np.linalg.lstsq(old, new, rcond=1e-3)[0]


@dataclass
class Snapshot:
    """A tally of observed events. It holds nothing of the counts that a model was saved with."""

    tally: Tally = field(default_factory=Tally)
    reads: np.ndarray = field(default_factory=lambda: np.empty((0, 2), np.int64))
    """Rows of an hour since 1970, and the number of reads in it."""
    landmarks: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    """The keys of some articles, by which one model's coarse vectors are mapped to another's."""
    vectors: np.ndarray = field(default_factory=lambda: np.empty((0, COARSE), np.float32))
    """Their coarse vectors, in the model that made the snapshot."""
    readership: Readership = field(default_factory=Readership)

    def add(self, events: Events, scorer: Scorer, keys: np.ndarray) -> None:
        """Count events. `keys` has the key of each of the scorer's rows, or MISSING."""
        numbers = np.full(len(keys), MISSING)
        numbers[keys != MISSING] = self.tally.numbering.of(keys[keys != MISSING])
        self.tally.add(events, replace(scorer, articles=replace(scorer.articles, numbers=numbers)))
        self.readership = self.readership.adding(events)
        clicks = events.views[events.views["clicked"]]
        hours, places = np.unique(np.append(self.reads[:, 0], clicks["time"] // HOUR), False, True)
        sums = np.bincount(places, np.append(self.reads[:, 1], clicks["sign"]), len(hours))
        self.reads = np.column_stack([hours, sums]).astype(np.int64)

    def traffic(self, time: int) -> float:
        """Return what `Counts.traffic` was at a time, to the nearest hour."""
        ages = time - (self.reads[:, 0] + 0.5) * HOUR
        return float(self.reads[ages > 0, 1] @ np.exp2(-ages[ages > 0] / HALF_LIVES["3d"]))

    def adopt(self, scorer: Scorer, keys: np.ndarray) -> None:
        """Carry the sums of coarse vectors over to the scorer's model.

        They are mapped by least squares over the landmarks, which is close if both models have the
        same sentence encoder. What error is left fades with the sums.
        """
        _, ours, theirs = np.intersect1d(self.landmarks, keys, return_indices=True)
        mapping = np.zeros((COARSE, COARSE))
        if scorer.counts_vectors and len(ours):
            vectors = scorer.articles.coarse[theirs]
            if np.allclose(self.vectors[ours], vectors, atol=1e-5):
                return
            mapping = mapping_between(self.vectors[ours], vectors)
        self.tally.counts = self.tally.counts.with_vectors_mapped(mapping)

    def to_bytes(self, scorer: Scorer, keys: np.ndarray) -> bytes:
        """Drop what has faded, and return the rest with the scorer's newest articles."""
        tally, rows = self.tally, np.argsort(-keys)[:LANDMARKS]
        tally.forget_faded(tally.latest, tally.numbering.known(keys))
        if scorer.counts_vectors:
            rows = rows[keys[rows] != MISSING]
            self.landmarks, self.vectors = keys[rows], scorer.articles.coarse[rows]
        arrays = {"reads": self.reads, "landmarks": self.landmarks, "vectors": self.vectors}
        arrays |= {"keys": tally.numbering.keys, "latest": np.array([tally.latest])}
        return safetensors.numpy.save(arrays | tally.counts.arrays() | self.readership.arrays())

    @staticmethod
    def from_bytes(data: bytes) -> "Snapshot":
        arrays = safetensors.numpy.load(data)
        numbering, latest = Numbering(arrays["keys"]), int(arrays["latest"][0])
        tally = Tally(Counts.from_arrays(arrays), numbering, latest)
        others = arrays["reads"], arrays["landmarks"], arrays["vectors"]
        return Snapshot(tally, *others, Readership.from_arrays(arrays))
