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
from newsbase.folder import Folder, Format, digest, save_model
from newsbase.location import Place
from newsbase.ragged import Ragged
from newsbase.settings import choose
from newsbase.text import Runner, in_process
from newsbase.training import CPU
from newsrec import scoring
from newsrec.batches import NO_TOPIC
from newsrec.features import EXTRACTORS, Extractor
from newsrec.live import Counts
from newsrec.models import MODELS
from newsrec.models.base import Encodings, RecModel, TrainingArticles
from newsrec.schema import article_keys
from newsrec.settings import PROTOCOL_SETTINGS, RecSettings
from newsrec.summary import Summary
from newsrec.task import RecTask

FORMAT = Format("recommender model", 1)


@dataclass(frozen=True)
class Ranker:
    name: str
    model: RecModel
    extractors: dict[str, Extractor]
    topics: list[str]
    known: np.ndarray
    """The keys of all training articles."""
    seen: np.ndarray
    """The keys of those that were candidates."""
    counts: Counts = field(default_factory=Counts.empty)
    """By article key, at the end of the training logs."""
    version: str = ""

    @property
    def settings(self) -> RecSettings:
        return self.model.settings

    @staticmethod
    def start(
        name: str,
        settings: RecSettings,
        articles: pa.Table,
        summary: Summary,
        run: Runner = in_process,
        previous: "Ranker | None" = None,
    ) -> tuple["Ranker", RecTask]:
        """A new model, or `previous` with room for new words and topics, ready for the loop."""
        kind = choose(MODELS, name)
        in_logs = articles.filter(summary.shown + summary.read > 0)
        extractors = {
            feature: (
                previous.extractors[feature]
                if previous
                else EXTRACTORS[feature].create(settings, articles, run)
            ).adapted(in_logs, run)
            for feature in kind.features
        }
        named = sorted(articles["topic"].drop_null().unique().to_pylist())
        topics = list(dict.fromkeys([*(previous.topics if previous else []), *named]))
        torch.manual_seed(settings.seed)
        model, keys = kind(settings, extractors, len(topics)), article_keys(articles)
        ranker = Ranker(name, model, extractors, topics, keys, keys[summary.shown > 0])
        features = ranker.extract(articles, run)
        training = TrainingArticles(features, ranker.topic_numbers(articles), summary.read)
        if previous:
            _inherit(model, previous.model)
            known, seen = np.union1d(keys, previous.known), np.union1d(ranker.seen, previous.seen)
            ranker = replace(ranker, known=known, seen=seen, counts=previous.counts)
        model.fit(training)
        return ranker, RecTask(model, training)

    def changed(self, values: Mapping[str, Any], allowed: tuple[str, ...]) -> RecSettings:
        """This model's settings with `values`, of which only the `allowed` may differ."""
        settings = self.settings.parse(self.settings.model_dump() | dict(values))
        for key in values:
            if key not in allowed and getattr(settings, key) != getattr(self.settings, key):
                raise InputError(
                    f"The model was trained with {key}={getattr(self.settings, key)}, which cannot "
                    f"change now. These can: {', '.join(allowed)}."
                )
        return settings

    def protocol(self, labelled: bool = True) -> str:
        """`replay` if a log's own earlier events feed the scores, else `static`."""
        return "replay" if self.model.uses_signals and self.settings.live and labelled else "static"

    def identity(self) -> str:
        """Changes with the pretrained files, which the settings only name."""
        return digest(
            *(data for each in self.extractors.values() for data in each.files().values())
        )

    def topic_numbers(self, articles: pa.Table) -> np.ndarray:
        known = pa.array(self.topics, pa.string())
        return pc.index_in(articles["topic"], known).fill_null(NO_TOPIC).to_numpy()

    def extract(self, articles: pa.Table, run: Runner = in_process) -> dict[str, Ragged]:
        return {name: each.extract(articles, run) for name, each in self.extractors.items()}

    def encode(self, articles: pa.Table, run: Runner = in_process) -> Encodings:
        features = self.extract(articles, run)
        return scoring.encode(self.model.eval(), features, np.arange(len(articles)), CPU)

    @torch.no_grad()
    def predict_topics(self, encodings: Encodings) -> list[str] | None:
        logits = self.model.topic_logits(encodings)
        return None if logits is None else [self.topics[i] for i in logits.argmax(1).tolist()]

    def counts_before(self, start: int, articles: pa.Table) -> Counts:
        """The training period's counts by row of `articles`, for a log that begins at `start`.

        A log that overlaps that period gets none: they would hold its own future.
        """
        if start - self.settings.delay < self.counts.time:
            return Counts.empty(start // 1000 * 1000 - self.settings.delay)
        return self.counts.renumbered(article_keys(articles), np.arange(len(articles)))

    def with_counts(self, counts: Counts, articles: pa.Table) -> "Ranker":
        """Keep the training logs' counts, which are by row of `articles`."""
        return replace(
            self, counts=counts.renumbered(np.arange(len(articles)), article_keys(articles))
        )

    def save(self, place: Place, details: Mapping[str, Any] | None = None) -> str:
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
        return save_model(place, FORMAT, about, files, details)

    @staticmethod
    def load(place: Place, protocol: Mapping[str, Any] | None = None) -> "Ranker":
        """`protocol` overrides the settings that say how live signals are used."""
        folder = Folder(place, FORMAT)
        manifest = folder.manifest
        kind = choose(MODELS, manifest["model"])
        settings = kind.Settings.parse(manifest["settings"])
        extractors = {
            feature: EXTRACTORS[feature].load(settings, folder.read_all(f"{feature}/"))
            for feature in kind.features
        }
        model = kind(settings, extractors, len(manifest["topics"])).eval()
        model.load_state_dict(tensors.from_bytes(folder.read("weights.safetensors")))
        past = safetensors.numpy.load(folder.read("past.safetensors"))
        counts = Counts(past["articles"], past["sums"], past["first_seen"], int(past["time"][0]))
        name, topics, version = (manifest[key] for key in ("model", "topics", "version"))
        ranker = Ranker(
            name, model, extractors, topics, past["known"], past["seen"], counts, version
        )
        model.settings = ranker.changed(protocol or {}, PROTOCOL_SETTINGS)
        return ranker


@torch.no_grad()
def _inherit(model: RecModel, previous: RecModel) -> None:
    """New words and topics are numbered after the old, so old weights are a corner of the new."""
    new = model.state_dict()
    for name, old in previous.state_dict().items():
        new[name][tuple(map(slice, old.shape))] = old
