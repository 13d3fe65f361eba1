"""Headlines in, keywords out."""

import io
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch

from keygen import formats
from keygen.choice import CONSIDERED, worth_giving
from keygen.data.readers import CORPUS, titles_table
from keygen.data.splits import draw
from keygen.data.taxonomy import Taxonomy
from keygen.models import MODELS
from keygen.models.base import Basis, KeywordModel, Proposal
from keygen.settings import KeywordSettings
from keygen.spelling import SurfaceForms, common_spellings, key_of
from newsbase import tensors
from newsbase.devices import best_device
from newsbase.errors import InputError
from newsbase.io.folder import Folder, files_in, save_model
from newsbase.io.frames import is_data
from newsbase.io.location import Place
from newsbase.ragged import with_column
from newsbase.settings import choose
from newsbase.text.scripts import can_read, scripts_of
from newsbase.text.words import bare

TITLES_PER_CALL = 128
MAX_K = 50
REHEARSAL = "rehearsal.parquet"
REHEARSED_TITLES = 2_000


@dataclass(frozen=True)
class Keyword:
    """One keyword of a title."""

    text: str
    """The keyword as the title spells it, or else as the corpus did. A taxonomy's own wins."""
    score: float
    """A probability, if the model learned from keywords. Other models give their own weights."""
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
    reads_abstracts: bool = False
    """Whether it was trained with abstracts, or needs no training to read them."""

    @property
    def settings(self) -> KeywordSettings:
        return self.model.settings

    @property
    def has_network(self) -> bool:
        return next(self.model.parameters(), None) is not None

    def on_best_device(self) -> "KeywordGenerator":
        """Move the model to a GPU, if there is one."""
        self.model.to(best_device())
        return self

    def can_read(self, title: str) -> bool:
        """Return whether training met the title's script. If not, it gets only its own words."""
        return can_read(self.scripts, title)

    def generate(
        self,
        titles: Sequence[str],
        k: int | None = None,
        abstracts: Sequence[str | None] | None = None,
    ) -> list[list[Keyword]]:
        """Return each title's keywords, best first.

        Args:
            titles: Headlines. One without a letter or digit gets no keywords, and a long one is
                read to its 200th character.
            k: The most keywords per title, up to 50. By default the model decides how many.
            abstracts: One for each title, or None. They count if the model `reads_abstracts`.

        Example:
            (keywords,) = KeywordGenerator.load("keywords").generate(["Falcons win the cup"])
        """
        if is_data(titles):
            raise InputError("Pass a list or a column of titles, even for one: generate([title]).")
        if k is not None and not 1 <= k <= MAX_K:
            raise InputError(f"k must be from 1 to {MAX_K}, not {k}.")
        given: list[str | None] = [None] * len(titles) if abstracts is None else list(abstracts)
        if isinstance(abstracts, str) or len(given) != len(titles):
            raise InputError("Pass as many abstracts as titles, with None for one that has none.")
        # Weights that are no chances are chosen from the top, so the rest need not be spelled.
        depth = self.depth if self.model.calibrated else self.settings.max_keywords
        ranked = self.rank(titles_table(list(titles), given, self.model.reads_words), k or depth)
        return ranked if k else list(map(self.choose, ranked))

    @property
    def depth(self) -> int:
        """How many ranked keywords `choose` needs."""
        return max(self.settings.max_keywords, CONSIDERED)

    def choose(self, ranked: list[Keyword]) -> list[Keyword]:
        """Return those of a title's ranked keywords that are worth giving."""
        if not ranked:
            return []
        scores, absent = np.array([(k.score, not k.in_title) for k in ranked[: self.depth]]).T
        unlisted = self.unlisted if self.model.calibrated else None
        return list(compress(ranked, worth_giving(scores, absent, unlisted, self.settings)))

    def rank(self, titles: pa.Table, k: int) -> list[list[Keyword]]:
        """Return up to `k` keywords, best first, for each row of `titles_table`."""
        return [[keyword for keyword, _ in each] for each in self.proposed(titles, k)]

    @torch.no_grad()
    def proposed(self, titles: pa.Table, k: int) -> list[list[tuple[Keyword, Proposal]]]:
        """Return what `rank` does, with the proposal behind each keyword."""
        if not self.reads_abstracts:
            titles = with_column(titles, "abstract", pa.nulls(len(titles), pa.string()))
        texts = titles["title"].to_pylist()
        ranked: list[list[tuple[Keyword, Proposal]]] = [[] for _ in texts]
        rows = np.flatnonzero([bool(bare(text)) for text in texts])
        for start in range(0, len(rows), TITLES_PER_CALL):
            some = rows[start : start + TITLES_PER_CALL]
            for row, proposals in zip(some, self.model.propose(titles.take(some)), strict=True):
                ranked[row] = list(islice(self._spelled(texts[row], proposals), k))
        return ranked

    def _spelled(self, title: str, proposals: list[Proposal]) -> Iterator[tuple[Keyword, Proposal]]:
        forms, given = SurfaceForms(title, self.spellings), set()
        is_readable, taxonomy = self.can_read(title), self.model.taxonomy
        for proposal in proposals:
            key = key_of(proposal.words)
            if key not in given and any(map(str.isalnum, key)):
                given.add(key)
                text, in_title = forms.spell(proposal.words)
                if in_title or is_readable:
                    text = taxonomy.names[key] if taxonomy else text
                    yield Keyword(text, proposal.score, in_title), proposal

    @staticmethod
    def start(
        name: str,
        settings: KeywordSettings,
        corpus: pa.Table,
        taxonomy: Taxonomy | None = None,
        previous: "KeywordGenerator | None" = None,
    ) -> "KeywordGenerator":
        """Return a generator that is fitted to the corpus, and ready for the training loop."""
        kind = choose(MODELS, name)
        basis = Basis(taxonomy, previous.model, previous.files) if previous else Basis(taxonomy)
        model, files = kind.start(settings, corpus, basis)
        spellings, scripts = common_spellings(corpus), scripts_of(corpus["title"])
        reads_abstracts = corpus["abstract"].null_count < len(corpus) or not kind.needs_keywords
        if previous:
            spellings = previous.spellings | spellings
            scripts = sorted({*scripts, *previous.scripts}) if previous.scripts else []
            reads_abstracts |= previous.reads_abstracts
        return KeywordGenerator(
            name, model.eval(), files, spellings, scripts=scripts, reads_abstracts=reads_abstracts
        )

    def rehearsal(self) -> pa.Table:
        """Return some of its training titles, which keep a continued model from forgetting."""
        if REHEARSAL not in self.files:
            return CORPUS.empty_table()
        return pq.read_table(pa.BufferReader(self.files[REHEARSAL])).cast(CORPUS)

    def finished(self, unlisted: float, corpus: pa.Table) -> "KeywordGenerator":
        """Return the trained generator, refitted to `corpus`, which may include validation."""
        files = self.files | self.model.remembered(corpus)
        if self.model.can_continue:
            sample = corpus.take(np.argsort(draw(corpus, "rehearse"))[:REHEARSED_TITLES])
            pq.write_table(sample, stream := io.BytesIO(), compression="zstd")
            files[REHEARSAL] = stream.getvalue()
        model = type(self.model)(self.settings, files).eval()
        model.load_state_dict(self.model.state_dict())
        spellings = common_spellings(corpus) | self.spellings
        return replace(self, model=model, files=files, spellings=spellings, unlisted=unlisted)

    def save(self, place: Place, details: Mapping[str, Any] | None = None) -> str:
        """Write a model folder and return its version. `details` go into the manifest."""
        files = {f"fitted/{name}": data for name, data in self.files.items()}
        files["weights.safetensors"] = tensors.to_bytes(self.model.state_dict())
        files["spellings.json"] = json.dumps(self.spellings, ensure_ascii=False).encode()
        about: dict[str, Any] = {"model": self.name, "settings": self.settings.model_dump()}
        about |= {"unlisted": self.unlisted, "reads_abstracts": self.reads_abstracts}
        details = {"scripts": list(self.scripts), "encoder": self.model.origin, **(details or {})}
        return save_model(place, formats.MODEL, about, files, details)

    @staticmethod
    def load(place: Place) -> "KeywordGenerator":
        """Read a model folder."""
        folder = Folder(place, formats.MODEL)
        manifest, files = folder.manifest, files_in(folder.files, "fitted/")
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
            manifest["scripts"],
            manifest["reads_abstracts"],
        )
