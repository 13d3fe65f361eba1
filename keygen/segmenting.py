"""A title's words as keywords need them: `C++` and `U.S.` whole, and particles apart from names."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import pyarrow as pa
import regex

from newsbase.io.tables.values import TEXTS
from newsbase.ragged import with_column
from newsbase.text.segmenters import SEGMENTERS, Kind, segmenter
from newsbase.text.words import fold, language_by_script, sample_of, words

FILE = "languages.json"
MARKED_NAME = regex.compile(
    r"(?<![\p{Latin}\d])((?:\p{Latin}\.){2,}|\p{Latin}[\p{Latin}\d]*(?:\+\+?|#)(?![\p{Latin}\d]))"
)
PIECE = regex.compile(r"\w+(?:(?<=\d)[.,]\d\w*)*|[^\s\p{Cf}]")
LEAST_SHARE = 0.01
"""A language of fewer training titles gets no segmenter, so that a stray title needs no extra."""


@dataclass(frozen=True)
class Segmenting:
    languages: Sequence[str] | None
    """Those that have a segmenter. None keeps the plain words, as the first release had them."""

    @staticmethod
    def of(titles: pa.ChunkedArray) -> "Segmenting":
        counts = Counter(map(language_by_script, sample_of(titles)))
        return Segmenting([n for n in SEGMENTERS if counts[n] > LEAST_SHARE * counts.total()])

    @staticmethod
    def load(files: Mapping[str, bytes]) -> "Segmenting":
        languages = json.loads(files[FILE])
        for language in languages or ():
            segmenter(language)  # names a missing extra now, and not at the first such title
        return Segmenting(languages)

    def files(self) -> dict[str, bytes]:
        return {FILE: json.dumps(self.languages).encode()}

    def with_kinds(self, title: str) -> list[tuple[str, Kind]] | None:
        """Return the folded words with their kinds, or None if the title has no segmenter."""
        if not self.languages or (language := language_by_script(title)) not in self.languages:
            return None
        kinds = dict(reversed(list(segmenter(language)(title))))
        for name in MARKED_NAME.finditer(title):
            kinds = {at: kind for at, kind in kinds.items() if not name.start() < at < name.end()}
        folded = fold(title)
        return [
            (piece, kinds.get(start, "other"))
            for start, stop in pairwise(sorted({0, *kinds, len(title)}))
            for part in [folded[start:stop]]
            for piece in ([part] if MARKED_NAME.fullmatch(part) else PIECE.findall(part))
        ]

    def words(self, title: str, plain: list[str]) -> list[str]:
        """Return the folded words of a tidy title, given its plain ones."""
        if (segmented := self.with_kinds(title)) is not None:
            return [word for word, _ in segmented]
        if self.languages is None or len(parts := MARKED_NAME.split(title)) == 1:
            return plain
        return [w for i, part in enumerate(parts) for w in ([fold(part)] if i % 2 else words(part))]

    def __call__(self, titles: pa.Table) -> pa.Table:
        """Replace the column `words`."""
        found = map(self.words, titles["title"].to_pylist(), titles["words"].to_pylist())
        return with_column(titles, "words", pa.array(found, TEXTS))
