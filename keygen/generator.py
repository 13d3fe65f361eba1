"""Headlines in, keywords out."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress, islice
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from keygen import formats
from keygen.choice import CONSIDERED, worth_giving
from keygen.data.readers import titles_table
from keygen.models import MODELS
from keygen.models.base import KeywordModel, Proposal
from keygen.settings import KeywordSettings
from keygen.spelling import SurfaceForms, common_spellings, key_of
from newsbase import tensors
from newsbase.errors import InputError
from newsbase.io.folder import Folder, save_model
from newsbase.io.frames import is_data
from newsbase.io.location import Place
from newsbase.settings import choose
from newsbase.text.scripts import can_read, scripts_of
from newsbase.text.words import bare

TITLES_PER_CALL = 128
MAX_K = 50


@dataclass(frozen=True)
class Keyword:
    """One keyword of a title."""

    text: str
    """The keyword as the title spells it, or else as the training corpus usually did."""
    score: float
    """A probability, except from `tfidf` and `textrank`, which give their own weights."""
    in_title: bool
    """Whether the title holds it."""


@dataclass(frozen=True)
class KeywordGenerator:
    """A trained keyword model. Get one from `KeywordGenerator.load(folder)`."""

    name: str
    model: KeywordModel
    files: dict[str, bytes]
    spellings: dict[str, str]
    unlisted: float = 0.0
    """How many of a title's keywords the model does not think of, on average, on validation."""
    version: str = ""
    scripts: Sequence[str] = ()
    """The writing systems of the training titles. A title in another gets only its own words."""

    @property
    def settings(self) -> KeywordSettings:
        return self.model.settings

    def generate(self, titles: Sequence[str], k: int | None = None) -> list[list[Keyword]]:
        """Return each title's keywords, best first.

        Args:
            titles: Headlines. One without a letter or digit gets no keywords, and a long one is
                read to its 200th character.
            k: The most keywords per title, up to 50. By default the model decides how many.

        Example:
            (keywords,) = KeywordGenerator.load("keywords").generate(["Falcons win the cup"])
        """
        if is_data(titles):
            raise InputError("Pass a list or a column of titles, even for one: generate([title]).")
        if k is not None and not 1 <= k <= MAX_K:
            raise InputError(f"k must be from 1 to {MAX_K}, not {k}.")
        ranked = self.rank(titles_table(list(titles)), k or self.depth)
        return ranked if k else list(map(self.choose, ranked))

    @property
    def depth(self) -> int:
        """How many ranked keywords `choose` needs."""
        return max(self.settings.max_keywords, CONSIDERED)

    def choose(self, ranked: list[Keyword]) -> list[Keyword]:
        """Return those of a title's ranked keywords that are worth giving."""
        ranked = ranked[: self.depth]
        if self.model.calibrated and ranked:
            chances, absent = np.array([(k.score, not k.in_title) for k in ranked]).T
            marks = worth_giving(chances, absent, self.unlisted, self.settings.absent_boost)
            ranked = list(compress(ranked, marks))
        return ranked[: self.settings.max_keywords]

    @torch.no_grad()
    def rank(self, titles: pa.Table, k: int) -> list[list[Keyword]]:
        """Return up to `k` keywords, best first, for each row of `title` and `words`."""
        texts = titles["title"].to_pylist()
        ranked: list[list[Keyword]] = [[] for _ in texts]
        rows = np.flatnonzero([bool(bare(text)) for text in texts])
        for start in range(0, len(rows), TITLES_PER_CALL):
            some = rows[start : start + TITLES_PER_CALL]
            for row, proposals in zip(some, self.model.propose(titles.take(some)), strict=True):
                ranked[row] = list(islice(self._spelled(texts[row], proposals), k))
        return ranked

    def _spelled(self, title: str, proposals: list[Proposal]) -> Iterator[Keyword]:
        forms, given = SurfaceForms(title, self.spellings), set()
        is_readable = can_read(self.scripts, title)
        for words, score in proposals:
            key = key_of(words)
            if key not in given and any(map(str.isalnum, key)):
                given.add(key)
                text, in_title = forms.spell(words)
                if in_title or is_readable:
                    yield Keyword(text, score, in_title)

    @staticmethod
    def start(name: str, settings: KeywordSettings, corpus: pa.Table) -> "KeywordGenerator":
        """Return a generator that is fitted to the corpus, and ready for the training loop."""
        kind = choose(MODELS, name)
        files = kind.fit(settings, corpus)
        torch.manual_seed(settings.seed)
        model, scripts = kind(settings, files).eval(), scripts_of(corpus["title"])
        return KeywordGenerator(name, model, files, common_spellings(corpus), scripts=scripts)

    def finished(self, unlisted: float, corpus: pa.Table) -> "KeywordGenerator":
        """Return the trained generator, refitted to `corpus`, which may include validation."""
        files = self.files | self.model.remembered(corpus)
        model = type(self.model)(self.settings, files).eval()
        model.load_state_dict(self.model.state_dict())
        return replace(self, model=model, files=files, unlisted=unlisted)

    def save(self, place: Place, details: Mapping[str, Any] | None = None) -> str:
        """Write a model folder and return its version. `details` go into the manifest."""
        files = {f"fitted/{name}": data for name, data in self.files.items()}
        files["weights.safetensors"] = tensors.to_bytes(self.model.state_dict())
        files["spellings.json"] = json.dumps(self.spellings, ensure_ascii=False).encode()
        about = {"model": self.name, "settings": self.settings.model_dump()}
        details = {"scripts": list(self.scripts), **(details or {})}
        return save_model(place, formats.MODEL, about | {"unlisted": self.unlisted}, files, details)

    @staticmethod
    def load(place: Place) -> "KeywordGenerator":
        """Read a model folder."""
        folder = Folder(place, formats.MODEL)
        manifest, files = folder.manifest, folder.files_in("fitted/")
        kind = choose(MODELS, manifest["model"])
        model = kind(kind.Settings.parse(manifest["settings"]), files).eval()
        model.load_state_dict(tensors.from_bytes(folder.files["weights.safetensors"]))
        spellings = json.loads(folder.files["spellings.json"])
        return KeywordGenerator(
            manifest["model"],
            model,
            files,
            spellings,
            manifest["unlisted"],
            manifest["version"],
            manifest.get("scripts", ()),
        )
