"""Headlines in, keywords out."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress, islice
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from keygen.choice import CONSIDERED, worth_giving
from keygen.corpus import titles_table
from keygen.models import MODELS
from keygen.models.base import KeywordModel, Proposal
from keygen.settings import KeywordSettings
from keygen.spelling import Speller, key_of, usual_spellings
from newsbase import tensors
from newsbase.errors import InputError
from newsbase.folder import Folder, Format, save_model
from newsbase.location import Place
from newsbase.settings import choose
from newsbase.text import bare

FORMAT = Format("keyword model", 1)
TITLES_PER_CALL = 128
MAX_K = 50


@dataclass(frozen=True)
class Keyword:
    text: str
    score: float
    """A probability, except from `tfidf` and `textrank`, which give their own weights."""
    in_title: bool


@dataclass(frozen=True)
class KeywordGenerator:
    name: str
    model: KeywordModel
    files: dict[str, bytes]
    spellings: dict[str, str]
    unlisted: float = 0.0
    """How many of a title's keywords the model does not think of, on average, on validation."""
    version: str = ""

    @property
    def settings(self) -> KeywordSettings:
        return self.model.settings

    def generate(self, titles: Sequence[str], k: int | None = None) -> list[list[Keyword]]:
        """Each title's keywords, best first: as many as the model thinks right, or up to `k`.

        A title without a letter or digit gets none. A long one is read to its 200th character.
        """
        if isinstance(titles, str):
            raise InputError("Pass a list of titles, even for one: generate([title]).")
        if k is not None and not 1 <= k <= MAX_K:
            raise InputError(f"k must be from 1 to {MAX_K}, not {k}.")
        ranked = self.rank(titles_table(list(titles)), k or self.depth)
        return ranked if k else list(map(self.choose, ranked))

    @property
    def depth(self) -> int:
        """How many ranked keywords `choose` needs."""
        return max(self.settings.max_keywords, CONSIDERED)

    def choose(self, ranked: list[Keyword]) -> list[Keyword]:
        """Those of a title's ranked keywords that are worth giving."""
        ranked = ranked[: self.depth]
        if self.model.calibrated and ranked:
            chances, absent = np.array([(k.score, not k.in_title) for k in ranked]).T
            marks = worth_giving(chances, absent, self.unlisted, self.settings.absent_boost)
            ranked = list(compress(ranked, marks))
        return ranked[: self.settings.max_keywords]

    @torch.no_grad()
    def rank(self, titles: pa.Table, k: int) -> list[list[Keyword]]:
        """Up to `k` keywords for each row of `title` and `words`."""
        texts = titles["title"].to_pylist()
        ranked: list[list[Keyword]] = [[] for _ in texts]
        rows = np.flatnonzero([bool(bare(text)) for text in texts])
        for start in range(0, len(rows), TITLES_PER_CALL):
            some = rows[start : start + TITLES_PER_CALL]
            for row, proposals in zip(some, self.model.propose(titles.take(some)), strict=True):
                ranked[row] = list(islice(self._spelled(texts[row], proposals), k))
        return ranked

    def _spelled(self, title: str, proposals: list[Proposal]) -> Iterator[Keyword]:
        speller, given = Speller(title, self.spellings), set()
        for words, score in proposals:
            key = key_of(words)
            if key not in given and any(map(str.isalnum, key)):
                given.add(key)
                text, in_title = speller.spell(words)
                yield Keyword(text, score, in_title)

    @staticmethod
    def start(name: str, settings: KeywordSettings, corpus: pa.Table) -> "KeywordGenerator":
        """Fitted to the corpus, and ready for the training loop if it has parameters."""
        kind = choose(MODELS, name)
        files = kind.fit(settings, corpus)
        torch.manual_seed(settings.seed)
        return KeywordGenerator(name, kind(settings, files).eval(), files, usual_spellings(corpus))

    def finished(self, unlisted: float, corpus: pa.Table) -> "KeywordGenerator":
        """After training. Validation's titles have done their job, so `corpus` may include them."""
        files = self.files | self.model.remembered(corpus)
        model = type(self.model)(self.settings, files).eval()
        model.load_state_dict(self.model.state_dict())
        return replace(self, model=model, files=files, unlisted=unlisted)

    def save(self, place: Place, details: Mapping[str, Any] | None = None) -> str:
        files = {f"fitted/{name}": data for name, data in self.files.items()}
        files["weights.safetensors"] = tensors.to_bytes(self.model.state_dict())
        files["spellings.json"] = json.dumps(self.spellings, ensure_ascii=False).encode()
        about = {"model": self.name, "settings": self.settings.model_dump()}
        return save_model(place, FORMAT, about | {"unlisted": self.unlisted}, files, details)

    @staticmethod
    def load(place: Place) -> "KeywordGenerator":
        folder = Folder(place, FORMAT)
        manifest, files = folder.manifest, folder.read_all("fitted/")
        kind = choose(MODELS, manifest["model"])
        model = kind(kind.Settings.parse(manifest["settings"]), files).eval()
        model.load_state_dict(tensors.from_bytes(folder.read("weights.safetensors")))
        spellings = json.loads(folder.read("spellings.json"))
        return KeywordGenerator(
            manifest["model"], model, files, spellings, manifest["unlisted"], manifest["version"]
        )
