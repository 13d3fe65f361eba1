"""A model together with all that it needs to read articles: what a model folder holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import safetensors.numpy
import torch

from newsbase import tensors
from newsbase.errors import InputError
from newsbase.io.folder import Folder, digest, save_model
from newsbase.io.location import Place
from newsbase.ragged import Ragged
from newsbase.settings import choose
from newsbase.text.transforms import Apply, directly
from newsbase.training.loop import CPU
from newsrec import formats
from newsrec.data.schema import NO_TOPIC, article_keys
from newsrec.data.summary import Summary
from newsrec.features import EXTRACTORS, Extractor
from newsrec.models import MODELS, scoring
from newsrec.models.base import Encodings, RecModel, TrainingArticles
from newsrec.settings import PROTOCOL_SETTINGS, RecSettings
from newsrec.signals.counts import Counts
from newsrec.training.task import RecTask


@dataclass(frozen=True)
class Ranker:
    """A recommender model with its extractors and counts: all that a model folder holds."""

    name: str
    """The model's name in `MODELS`."""
    model: RecModel
    extractors: dict[str, Extractor]
    topics: list[str]
    known: np.ndarray
    """The keys of all training articles."""
    seen: np.ndarray
    """The keys of the training articles that were candidates."""
    counts: Counts = field(default_factory=Counts.empty)
    """The counts at the end of the training logs, by article key."""
    version: str = ""
    """The digest of the saved model. It is empty unless the ranker was loaded."""

    @property
    def settings(self) -> RecSettings:
        return self.model.settings

    @staticmethod
    def start(
        name: str,
        settings: RecSettings,
        articles: pa.Table,
        summary: Summary,
        apply: Apply = directly,
        previous: "Ranker | None" = None,
    ) -> tuple["Ranker", RecTask]:
        """Return an untrained ranker, or `previous` with room for new words, and its task."""
        kind = choose(MODELS, name)
        in_logs = articles.filter(summary.shown + summary.read > 0)
        extractors = {
            feature: (
                previous.extractors[feature]
                if previous
                else EXTRACTORS[feature].create(settings, articles, apply)
            ).adapted(in_logs, apply)
            for feature in kind.features
        }
        named = sorted(articles["topic"].drop_null().unique().to_pylist())
        topics = list(dict.fromkeys([*(previous.topics if previous else []), *named]))
        torch.manual_seed(settings.seed)
        model, keys = kind(settings, extractors, len(topics)), article_keys(articles)
        ranker = Ranker(name, model, extractors, topics, keys, keys[summary.shown > 0])
        features = ranker.extract(articles, apply)
        training = TrainingArticles(features, ranker.topic_numbers(articles), summary.read)
        if previous:
            _inherit(model, previous.model)
            known, seen = np.union1d(keys, previous.known), np.union1d(ranker.seen, previous.seen)
            ranker = replace(ranker, known=known, seen=seen, counts=previous.counts)
        model.fit(training)
        return ranker, RecTask(model, training)

    def changed(self, values: Mapping[str, Any], allowed: tuple[str, ...]) -> RecSettings:
        """Return the settings updated by `values`. Only the `allowed` ones may change."""
        settings = self.settings.parse(self.settings.model_dump() | dict(values))
        for key in values:
            if key not in allowed and getattr(settings, key) != getattr(self.settings, key):
                raise InputError(
                    f"The model was trained with {key}={getattr(self.settings, key)}, which cannot "
                    f"change now. These can: {', '.join(allowed)}."
                )
        return settings

    def protocol(self, labelled: bool = True) -> str:
        """Return `replay` if a log's own earlier events feed the scores, and else `static`."""
        return "replay" if self.model.uses_signals and self.settings.live and labelled else "static"

    def identity(self) -> str:
        """Return a digest of the pretrained files, of which the settings hold only the names."""
        return digest(
            *(data for each in self.extractors.values() for data in each.files().values())
        )

    def topic_numbers(self, articles: pa.Table) -> np.ndarray:
        known = pa.array(self.topics, pa.string())
        return pc.index_in(articles["topic"], known).fill_null(NO_TOPIC).to_numpy()

    def extract(self, articles: pa.Table, apply: Apply = directly) -> dict[str, Ragged]:
        return {name: each.extract(articles, apply) for name, each in self.extractors.items()}

    def encode(self, articles: pa.Table, apply: Apply = directly) -> Encodings:
        features = self.extract(articles, apply)
        return scoring.encode(self.model.eval(), features, np.arange(len(articles)), CPU)

    @torch.no_grad()
    def predict_topics(self, encodings: Encodings) -> list[str] | None:
        logits = self.model.topic_logits(encodings)
        return None if logits is None else [self.topics[i] for i in logits.argmax(1).tolist()]

    def counts_before(self, start: int, articles: pa.Table) -> Counts:
        """Return the training counts by row of `articles`, for a log that begins at `start`.

        A log that overlaps that period gets none: they would hold its own future.
        """
        if start - self.settings.delay < self.counts.time:
            return Counts.empty(start // 1000 * 1000 - self.settings.delay)
        return self.counts.renumbered(article_keys(articles), np.arange(len(articles)))

    def with_counts(self, counts: Counts, articles: pa.Table) -> "Ranker":
        """Return the ranker with the training counts, which are given by row of `articles`."""
        return replace(
            self, counts=counts.renumbered(np.arange(len(articles)), article_keys(articles))
        )

    def save(self, place: Place, details: Mapping[str, Any] | None = None) -> str:
        """Write a model folder and return its version. `details` go into the manifest."""
        counts = self.counts
        past = {"articles": counts.articles, "sums": counts.sums, "first_seen": counts.first_seen}
        past |= {"time": np.array([counts.time]), "known": self.known, "seen": self.seen}
        files = {
            "weights.safetensors": tensors.to_bytes(self.model.state_dict()),
            "past.safetensors": safetensors.numpy.save(past),
        }
        for feature, extractor in self.extractors.items():
            files |= {f"{feature}/{name}": data for name, data in extractor.files().items()}
        about = {"model": self.name, "settings": self.settings.model_dump(), "topics": self.topics}
        return save_model(place, formats.MODEL, about, files, details)

    @staticmethod
    def load(place: Place, protocol: Mapping[str, Any] | None = None) -> "Ranker":
        """Read a model folder. `protocol` overrides the settings for using the live signals."""
        folder = Folder(place, formats.MODEL)
        manifest = folder.manifest
        kind = choose(MODELS, manifest["model"])
        settings = kind.Settings.parse(manifest["settings"])
        extractors = {
            feature: EXTRACTORS[feature].load(settings, folder.files_in(f"{feature}/"))
            for feature in kind.features
        }
        model = kind(settings, extractors, len(manifest["topics"])).eval()
        model.load_state_dict(tensors.from_bytes(folder.files["weights.safetensors"]))
        past = safetensors.numpy.load(folder.files["past.safetensors"])
        counts = Counts(past["articles"], past["sums"], past["first_seen"], int(past["time"][0]))
        name, topics, version = (manifest[key] for key in ("model", "topics", "version"))
        ranker = Ranker(
            name, model, extractors, topics, past["known"], past["seen"], counts, version
        )
        model.settings = ranker.changed(protocol or {}, PROTOCOL_SETTINGS)
        return ranker


@torch.no_grad()
def _inherit(model: RecModel, previous: RecModel) -> None:
    """Copy the old weights into a corner of the new: new words and topics are numbered last."""
    new = model.state_dict()
    for name, old in previous.state_dict().items():
        new[name][tuple(map(slice, old.shape))] = old
