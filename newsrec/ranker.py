"""A model together with all that it needs to read articles: what a model folder holds."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import safetensors.numpy
import torch

from newsbase import tensors
from newsbase.devices import CPU, best_device
from newsbase.errors import InputError
from newsbase.io.folder import Folder, digest, files_in, save_model
from newsbase.io.location import Place
from newsbase.ragged import Ragged, flat
from newsbase.settings import choose
from newsbase.text.hashing import HashedWords
from newsbase.text.scripts import scripts_of
from newsbase.text.transforms import Apply, directly
from newsrec import formats
from newsrec.data.schema import NO_TOPIC, article_keys, has_title, milliseconds
from newsrec.data.summary import Summary
from newsrec.features import EXTRACTORS, Extractor
from newsrec.features.sentences import Sentences
from newsrec.models import MODELS, scoring
from newsrec.models.base import Encodings, RecModel, SignalModel, TrainingArticles
from newsrec.models.tanr_live import TanrLive
from newsrec.scorer import BASE, STORY, Scorer
from newsrec.settings import PROTOCOL_SETTINGS, RecSettings
from newsrec.signals.counts import Counts, SavedCounts
from newsrec.signals.evidence import Articles

MANY_ARTICLES = 4_096
"""Fewer are encoded sooner than a model is copied to a GPU."""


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
    counts: SavedCounts = field(default_factory=SavedCounts.none)
    topic_shares: np.ndarray = field(default_factory=lambda: np.empty(0))
    """Each topic's share of what readers read in training."""
    most_read: str | None = None
    """The half-life at which the most read articles did best on validation."""
    version: str = ""
    """The digest of the saved model. It is empty unless the ranker was loaded."""
    scripts: Sequence[str] = ()
    """The writing systems of the training articles."""
    base: "Ranker | None" = None
    """The model whose score is a signal of this one."""

    @property
    def settings(self) -> RecSettings:
        return self.model.settings

    @staticmethod
    def start(
        name: str,
        settings: RecSettings,
        articles: pa.Table,
        summary: Summary | None,
        apply: Apply = directly,
        previous: "Ranker | None" = None,
        base: "Ranker | None" = None,
    ) -> tuple["Ranker", TrainingArticles]:
        """Return an untrained ranker, or `previous` with room for new words, and its articles.

        `summary` is that of the training logs, if there are any.
        """
        kind = choose(MODELS, name)
        reads = summary.read if summary else np.zeros(len(articles))
        used = articles.filter(summary.shown + reads > 0) if summary else articles
        extractors = {
            feature: (
                previous.extractors[feature]
                if previous
                else EXTRACTORS[feature].create(settings, articles, apply)
            ).adapted(used, apply)
            for feature in kind.features
        }
        named = sorted(articles["topic"].drop_null().unique().to_pylist())
        topics = list(dict.fromkeys([*(previous.topics if previous else []), *named]))
        model, keys = _new_model(kind, settings, extractors, topics), article_keys(articles)
        scripts = sorted({*scripts_of(articles["title"]), *(previous.scripts if previous else ())})
        ranker = Ranker(name, model, extractors, topics, keys, keys[:0], scripts=scripts, base=base)
        training = TrainingArticles(
            ranker.extract(articles, apply), ranker.topic_numbers(articles), reads
        )
        if previous:
            model.inherit(previous.model)
            known = np.union1d(keys, previous.known)
            ranker = replace(ranker, known=known, seen=previous.seen, counts=previous.counts)
        model.fit(training)
        shares = np.bincount(training.topics - NO_TOPIC, training.read_shares, len(topics) + 1)
        return replace(ranker, topic_shares=shares[1:]), training

    def untrained(self, scorer: Scorer, articles: pa.Table, apply: Apply) -> Scorer | None:
        """Return the scorer as it was before training, or None if there is nothing to learn."""
        if isinstance(self.model, TanrLive):
            return replace(scorer, model=self.model.untrained())
        if not list(self.model.parameters()):
            return None
        model = _new_model(type(self.model), self.settings, self.extractors, self.topics)
        return replace(self, model=model).scorer(articles, apply)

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
        is_live = isinstance(self.model, SignalModel) and self.settings.live and labelled
        return "replay" if is_live else "static"

    def identity(self) -> str:
        """Return a digest of the pretrained files, of which the settings hold only the names."""
        files = (data for each in self.extractors.values() for data in each.files().values())
        return digest(*files, self.base.version if self.base else "")

    def topic_numbers(self, articles: pa.Table) -> np.ndarray:
        known = pa.array(self.topics, pa.string())
        return pc.index_in(articles["topic"], known).fill_null(NO_TOPIC).to_numpy()

    def extract(self, articles: pa.Table, apply: Apply = directly) -> dict[str, Ragged]:
        return {name: each.extract(articles, apply) for name, each in self.extractors.items()}

    def _own_encodings(self, articles: pa.Table, apply: Apply) -> Encodings:
        features, rows = self.extract(articles, apply), np.arange(len(articles))
        is_worth_a_gpu = len(articles) >= MANY_ARTICLES and not isinstance(self.model, SignalModel)
        device = best_device() if is_worth_a_gpu else CPU
        model = self.model if device == CPU else copy.deepcopy(self.model).to(device)
        encodings = scoring.encode(model.eval(), features, rows, device)
        return {name: each.cpu() for name, each in encodings.items()}

    def encode(self, articles: pa.Table, apply: Apply = directly) -> Encodings:
        encodings = self._own_encodings(articles, apply)
        if self.model.story_encoding is None:
            hashed = Ragged.from_arrow(apply(HashedWords(), flat(articles["title"]))).values
            encodings[STORY] = tensors.tensor(hashed).view(len(articles), -1)
        if self.base:
            encodings |= {BASE + k: v for k, v in self.base._own_encodings(articles, apply).items()}
        return encodings

    @torch.no_grad()
    def topics_for_signals(self, articles: pa.Table, encodings: Encodings) -> np.ndarray:
        """Return each article's topic number. It is predicted if the given topic is not known."""
        given, logits = self.topic_numbers(articles), self.model.topic_logits(encodings)
        return given if logits is None else np.where(given == NO_TOPIC, logits.argmax(1), given)

    def shares_of(self, topics: np.ndarray) -> np.ndarray:
        return np.append(self.topic_shares, 0).astype(np.float32)[topics]

    def scorer(self, articles: pa.Table, apply: Apply = directly) -> Scorer:
        """Return a scorer over a log's articles, whose numbers in the counts are their rows."""
        encodings = self.encode(articles, apply)
        topics = self.topics_for_signals(articles, encodings)
        columns = Articles(
            encodings,
            numbers=np.arange(len(articles)),
            titles=articles["title"].to_pylist(),
            is_titled=has_title(articles),
            topic=topics,
            topic_share=self.shares_of(topics),
            published=milliseconds(articles["published"]),
            added=milliseconds(articles["added"]),
        )
        return self.scorer_over(columns)

    def scorer_over(self, articles: Articles) -> Scorer:
        return Scorer(self.model, articles, self.base.model if self.base else None)

    @torch.no_grad()
    def predict_topics(self, encodings: Encodings) -> list[str] | None:
        logits = self.model.topic_logits(encodings)
        return None if logits is None else [self.topics[i] for i in logits.argmax(1).tolist()]

    def _stored(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        """Return the part of the manifest, and the files, that decide the model's output."""
        past = self.counts.counts.arrays() | {
            "articles": self.counts.keys,
            "time": np.array([self.counts.time]),
            "known": self.known,
            "seen": self.seen,
            "topic_shares": self.topic_shares,
        }
        files = {
            "weights.safetensors": tensors.to_bytes(self.model.state_dict()),
            "past.safetensors": safetensors.numpy.save(past),
        }
        for feature, extractor in self.extractors.items():
            files |= {f"{feature}/{name}": data for name, data in extractor.files().items()}
        about = {"model": self.name, "settings": self.settings.model_dump(), "topics": self.topics}
        about["signals"] = self.model.signals if isinstance(self.model, SignalModel) else []
        if self.base:
            about["base"], base_files = self.base._stored()
            files |= {f"base/{name}": data for name, data in base_files.items()}
        return about, files

    def save(self, place: Place, details: Mapping[str, Any] | None = None) -> str:
        """Write a model folder and return its version. `details` go into the manifest."""
        details = {"most_read": self.most_read, "scripts": list(self.scripts), **(details or {})}
        for extractor in self.extractors.values():
            if isinstance(extractor, Sentences):
                details["encoder"] = extractor.encoder.origin
        return save_model(place, formats.MODEL, *self._stored(), details)

    @staticmethod
    def _restored(manifest: Mapping[str, Any], files: Mapping[str, bytes]) -> "Ranker":
        kind = choose(MODELS, manifest["model"])
        settings = kind.Settings.parse(manifest["settings"])
        extractors = {
            feature: EXTRACTORS[feature].load(settings, files_in(files, f"{feature}/"))
            for feature in kind.features
        }
        model = kind(settings, extractors, len(manifest["topics"])).eval()
        model.load_state_dict(tensors.from_bytes(files["weights.safetensors"]))
        past, base = safetensors.numpy.load(files["past.safetensors"]), manifest.get("base")
        return Ranker(
            manifest["model"],
            model,
            extractors,
            manifest["topics"],
            past["known"],
            past["seen"],
            SavedCounts(Counts.from_arrays(past), past["articles"], int(past["time"][0])),
            past["topic_shares"],
            manifest.get("most_read"),
            manifest.get("version", ""),
            manifest.get("scripts", ()),
            base and Ranker._restored(base, files_in(files, "base/")),
        )

    @staticmethod
    def load(place: Place, protocol: Mapping[str, Any] | None = None) -> "Ranker":
        """Read a model folder. `protocol` overrides the settings that can change after training."""
        folder = Folder(place, formats.MODEL)
        ranker = Ranker._restored(folder.manifest, folder.files)
        ranker.model.settings = ranker.changed(protocol or {}, PROTOCOL_SETTINGS)
        return ranker


def _new_model(
    kind: type[RecModel], settings: RecSettings, extractors: dict[str, Extractor], topics: list[str]
) -> RecModel:
    torch.manual_seed(settings.seed)
    return kind(settings, extractors, len(topics))
