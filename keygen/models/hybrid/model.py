"""The default: several sources give their opinions on a title's keywords, and a blend weighs them.

    ranker      judges the title's phrases and the keywords of similar titles. It finds new names
    classifier  a fine-tuned encoder with an output for each recurring keyword. It knows subjects
    meaning     compares the title with a taxonomy's tags, of which some have no examples

The first two learn side by side, each from its own loss.
"""

import json
from collections.abc import Mapping
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor
from torch.nn import functional as F

from keygen.data.corpus import times
from keygen.data.readers import full_texts
from keygen.data.splits import draw
from keygen.data.taxonomy import Taxonomy
from keygen.models.base import Basis, KeywordModel, Proposal
from keygen.models.hybrid import ranker
from keygen.models.hybrid.blend import NO_OPINION, Blend, Opinions, Source
from keygen.models.hybrid.candidates import CandidateFinder
from keygen.models.hybrid.classifier import Classifier
from keygen.models.hybrid.index import Index, look_up
from keygen.models.hybrid.settings import HybridSettings
from keygen.models.meaning import TagMeanings, pretrained_files, pretrained_in
from keygen.segmenting import Segmenting
from keygen.spelling import common_spellings, keyword_frame
from newsbase.ragged import Ragged, with_column
from newsbase.tensors import tensor, to_device
from newsbase.text.sentence_network import Tokens
from newsbase.text.sentences import encoder_of
from newsbase.text.vocabulary import Vocabulary
from newsbase.text.words import sample_of
from newsbase.training.batching import LENGTH

PROPOSALS = 50
EVEN_MEANING = 0.55
"""The score by meaning at which a tag without examples starts as likely as not."""
TREND_DAYS = 10, 60
LEAST_WEIGHT = 1 / 8
"""The weight of the oldest titles, beside 1 for the latest."""
WITHOUT_ABSTRACT = 0.2
"""This share of the titles trains without its abstract, as some later ones will have none."""


class Batch(NamedTuple):
    candidates: ranker.Batch
    labels: Tensor  # [C]
    weights: Tensor  # [B]
    tokens: Tokens | None = None
    rows: Tensor | None = None  # [K], the title of each keyword that has an output
    outputs: Tensor | None = None  # [K]


def _tag_keys(taxonomy: Taxonomy | None) -> pl.Series:
    return pl.Series("key", list(taxonomy.names) if taxonomy else [], pl.String)


def _weights(index: Index, times: np.ndarray, settings: HybridSettings) -> np.ndarray:
    return index.recency(times, settings.half_life_days).clip(LEAST_WEIGHT)


def _recurring(index: Index, settings: HybridSettings) -> pl.Series:
    """Return the sorted keys of the keywords that get an output: the most used, lately."""
    uses = _weights(index, index.time, settings) @ index.keywords
    recurring = np.flatnonzero(index.keywords.sum(axis=0) >= 2)
    most_used = recurring[np.argsort(-uses[recurring], kind="stable")[: settings.outputs]]
    return index.keys.gather(np.sort(most_used))


class Hybrid(KeywordModel):
    Settings = HybridSettings
    settings: HybridSettings
    calibrated = True
    takes_taxonomy = True
    can_continue = True
    is_taught: Tensor
    """1 for each output that the training titles have. The others keep what they have learned."""

    def __init__(self, settings: HybridSettings, files: Mapping[str, bytes]) -> None:
        super().__init__(settings, files)
        self.index = Index.load(files)
        self.segmenting = Segmenting.load(files)
        self.taxonomy = Taxonomy.load(files)
        self.meanings = TagMeanings(files, self.taxonomy) if self.taxonomy else None
        self.outputs = pl.Series("key", json.loads(files.get("outputs.json", b"[]")), pl.String)
        alphabet = Vocabulary.from_bytes(files["characters.json"])
        self.ranker = ranker.Ranker(alphabet, settings.hidden_size, settings.dropout)
        self.origin = encoder_of(pretrained := pretrained_in(files)).origin
        self.classifier = None
        if len(self.outputs):
            share = settings.encoder_learning_rate / settings.learning_rate
            self.classifier = Classifier(
                pretrained, len(self.outputs), settings.tuned_layers, share
            )
        self.register_buffer("is_taught", torch.ones(len(self.outputs)), persistent=False)
        self.blend = Blend()

    @classmethod
    def start(
        cls, settings: HybridSettings, corpus: pa.Table, basis: Basis
    ) -> tuple[Self, dict[str, bytes]]:
        taxonomy, previous, files = basis.taxonomy, basis.previous, dict(basis.previous_files)
        assert previous is None or isinstance(previous, Hybrid)
        if previous is None:
            files = Segmenting.of(corpus["title"]).files()
            files |= {"characters.json": ranker.alphabet_of(corpus["title"]).to_bytes()}
            files |= pretrained_files(settings.encoder, corpus, taxonomy)
        segmenting, tags = Segmenting.load(files), _tag_keys(taxonomy)
        titles, is_segmented = segmenting(corpus), bool(segmenting.languages)
        if previous:
            index = previous.index.updated(titles, is_segmented, tags, settings.fit_titles)
        else:
            index = Index.of(titles, is_segmented, tags)
        files |= index.files()
        if taxonomy:
            files |= TagMeanings(files, taxonomy).fit(corpus)
        if pretrained_in(files):
            files["outputs.json"] = json.dumps(_recurring(index, settings).to_list()).encode()
        torch.manual_seed(settings.seed)
        model = cls(settings, files)
        model._start_weights(corpus, previous)
        return model, files

    def _start_weights(self, corpus: pa.Table, previous: "Hybrid | None") -> None:
        old_outputs = np.full(len(self.outputs), -1)
        if previous:
            self.ranker.load_state_dict(previous.ranker.state_dict())
            self.blend.inherit(previous.blend)
            if self.classifier and previous.classifier:
                old_outputs = look_up(previous.outputs, self.outputs)
                self.classifier.inherit(previous.classifier, old_outputs)
        if self.classifier:
            new, spellings = np.flatnonzero(old_outputs < 0), common_spellings(corpus)
            weights = _weights(self.index, self.index.time, self.settings)
            shares = (weights @ self.index.keywords)[self._output_columns[new]] / weights.sum()
            texts = [spellings.get(key, key) for key in self.outputs.gather(new)]
            self.classifier.start_outputs(new, texts, shares, sample_of(corpus["title"])[::4])
            self.is_taught = tensor(look_up(keyword_frame(corpus)["key"].sort(), self.outputs) >= 0)

    def remembered(self, corpus: pa.Table) -> dict[str, bytes]:
        known = pl.concat([self.outputs, _tag_keys(self.taxonomy)])
        titles, most = self.segmenting(corpus), self.settings.fit_titles
        return self.index.updated(titles, bool(self.segmenting.languages), known, most).files()

    def _finder(self, index: Index) -> CandidateFinder:
        return CandidateFinder(index, bool(self.segmenting.languages))

    @cached_property
    def finder(self) -> CandidateFinder:
        return self._finder(self.index)

    @cached_property
    def _mean_weight(self) -> float:
        return _weights(self.index, self.index.time, self.settings).mean()

    @cached_property
    def _output_columns(self) -> np.ndarray:
        return look_up(self.index.keys, self.outputs)

    @cached_property
    def _tag_columns(self) -> np.ndarray:
        return look_up(self.index.keys, _tag_keys(self.taxonomy))

    @cached_property
    def _trends(self) -> np.ndarray:
        """By column, and 0 for column -1: the log of a keyword's recent use over its usual use."""
        index, trends = self.index, np.zeros((len(TREND_DAYS), len(self.index.keys) + 1))
        for trend, days in zip(trends, TREND_DAYS, strict=True):
            weights = index.recency(index.time, days)
            usual = self.finder.as_keyword[:-1] * weights.mean()
            trend[:-1] = np.log((weights @ index.keywords + 1) / (usual + 1))
        return trends

    def examples(self, corpus: pa.Table) -> pa.Table:
        """Find each title's candidates without its own fold, so that it looks like a new one."""
        folds = self.settings.folds
        kept = pc.if_else(draw(corpus, "abstract") >= WITHOUT_ABSTRACT, corpus["abstract"], None)
        corpus = self.segmenting(with_column(corpus, "abstract", kept))
        own, parts = (draw(corpus, "fold") * folds).astype(int), []
        for number in np.unique(own):
            finder = self._finder(self.index.only((self.index.fold * folds).astype(int) != number))
            for block in corpus.filter(own == number).to_batches(512):
                parts.append(self._examples(pa.Table.from_batches([block]), finder))
        return pa.concat_tables(parts).take(np.argsort(np.argsort(own, kind="stable")))

    def _examples(self, titles: pa.Table, finder: CandidateFinder) -> pa.Table:
        found, keywords = finder.candidates(titles), keyword_frame(titles)
        asked = pl.DataFrame({"row": found.title.astype(np.int64), "key": found.keys})
        right = asked.join(keywords, ["row", "key"], "left", maintain_order="left")["text"]
        columns = self.ranker.rows(titles, found)
        labels = right.is_not_null().to_numpy()
        columns["labels"] = Ragged.by_owner(labels, found.title, len(titles)).to_arrow()
        weights = _weights(self.index, times(titles), self.settings) / self._mean_weight
        columns["weight"] = pa.array(weights, pa.float32())
        if self.classifier:
            tokens = self.classifier.tokenize(full_texts(titles))
            outputs = look_up(self.outputs, keywords["key"])
            rows = keywords["row"].to_numpy()[outputs >= 0]
            columns["outputs"] = Ragged.by_owner(
                outputs[outputs >= 0], rows, len(titles)
            ).to_arrow()
            columns |= {"tokens": tokens.to_arrow(), LENGTH: pa.array(tokens.lengths)}
        return pa.table(columns)

    def batch(self, examples: pa.Table, rng: np.random.Generator) -> Batch:
        labels = Ragged.from_arrow(examples["labels"]).values
        weights = examples["weight"].to_numpy()
        batch = Batch(self.ranker.batch(examples), tensor(labels).float(), tensor(weights))
        if not self.classifier:
            return batch
        tokens, outputs = (Ragged.from_arrow(examples[name]) for name in ("tokens", "outputs"))
        return batch._replace(
            tokens=Tokens.of(tokens), rows=tensor(outputs.owner), outputs=tensor(outputs.values)
        )

    def forward(self, batch: Batch) -> Tensor:
        # In bf16, a CPU would keep a compiled kernel for every new number of candidates.
        with torch.autocast(batch.labels.device.type, enabled=False):
            logits = self.ranker(batch.candidates)
        weights = batch.weights[batch.candidates.owner]
        total = F.binary_cross_entropy_with_logits(logits, batch.labels, weights, reduction="sum")
        if self.classifier:
            losses = self.classifier(batch.tokens, batch.rows, batch.outputs, self.is_taught)
            total = total + (losses * batch.weights).sum()
        return total / len(batch.weights)

    def _opinions(self, titles: pa.Table) -> tuple[np.ndarray, pl.Series, Opinions]:
        """Return the title and key of every candidate, and the opinions on it."""
        found = self.finder.candidates(titles)
        batch = to_device(self.ranker.batch(self.ranker.rows(titles, found)), self.device)
        sources = {}
        if self.classifier:
            logits = self.classifier.logits(full_texts(titles)).cpu()
            sources["classifier"] = Source(logits, self._output_columns)
        if self.meanings:
            logits = 10 * (self.meanings.scores(titles) - EVEN_MEANING)
            sources["meaning"] = Source(logits, self._tag_columns)
        width = len(self.index.keys)
        nominated = [np.empty(0, np.int64), *(each.best(width) for each in sources.values())]
        known = (found.title.astype(np.int64) * width + found.columns)[found.columns >= 0]
        more_titles, more_columns = np.divmod(np.setdiff1d(np.concatenate(nominated), known), width)
        title, columns = np.append(found.title, more_titles), np.append(found.columns, more_columns)
        more, none = len(more_titles), Source(torch.zeros(len(titles), 1), np.array([width]))
        classifier, meaning = (sources.get(name, none) for name in ("classifier", "meaning"))
        opinions = Opinions(
            ranker=np.append(self.ranker(batch).cpu().numpy(), np.full(more, NO_OPINION)),
            classifier=classifier.at(title, columns, np.nan),
            best_of_classifier=classifier.logits.amax(1).numpy()[title],
            meaning=meaning.at(title, columns, NO_OPINION),
            in_title=np.append(found.span[:, 0] >= 0, np.zeros(more, bool)),
            uses=self.finder.as_keyword[columns],
            trends=self._trends[:, columns],
        )
        return title, pl.concat([found.keys, self.index.keys.gather(more_columns)]), opinions

    def propose(self, titles: pa.Table) -> list[list[Proposal]]:
        title, keys, opinions = self._opinions(self.segmenting(titles))
        features = opinions.features()
        scores, allowed = self.blend.chances(features), np.arange(len(title))
        if self.taxonomy:
            allowed = np.flatnonzero(np.isin(look_up(self.index.keys, keys), self._tag_columns))
        ranked = allowed[np.lexsort((-scores[allowed], title[allowed]))]
        best = Ragged.by_owner(ranked, title[allowed], len(titles)).head(PROPOSALS)
        words = keys.gather(best.values).reshape((-1, 1)).to_list()
        flat = list(map(Proposal, words, scores[best.values].tolist(), features[best.values]))
        return [flat[start:stop] for start, stop in pairwise(best.offsets.tolist())]

    def calibrate(self, features: list[Any], scores: np.ndarray, right: np.ndarray) -> np.ndarray:
        matrix = np.array(features).reshape(len(right), len(self.blend.weights))
        self.blend.fit(matrix, right)
        return self.blend.chances(matrix)
