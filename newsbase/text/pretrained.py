"""Pretrained tokenizers and word vectors."""

from collections.abc import Set
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
from safetensors import safe_open
from tokenizers import Tokenizer

from newsbase.errors import InputError
from newsbase.io.files import File
from newsbase.io.folder import digest
from newsbase.io.lines import Lines, Text
from newsbase.io.location import Location
from newsbase.text.words import fold, tidy

TOKEN_TABLES = ("word_embeddings.weight", "embed_tokens.weight", "wte.weight", "shared.weight")


def token_table(weights: Path) -> np.ndarray:
    """Return a Hugging Face model's input embeddings, without loading the rest."""
    with safe_open(weights, "pt") as file:
        names = file.keys()
        for name in names:
            if name.endswith(TOKEN_TABLES):
                return file.get_tensor(name).float().numpy()
    raise InputError(f"{weights} has no table of token vectors.")


def read_word_vectors(location: Location, wanted: Set[str], spare: int) -> dict[str, np.ndarray]:
    """Read the `wanted` words and the first `spare` others from a GloVe or word2vec text file.

    Words are folded, and the first spelling wins: these files list the commonest first.
    """
    if location.name.lower().endswith(".zip"):
        raise InputError(f"{location} is an archive. Unpack it, and name one of its text files.")
    vectors: dict[str, np.ndarray] = {}
    width = seen = 0
    for chunk in Text(File(location)).chunks():
        lines = Lines(chunk)
        for row, line in enumerate(lines.text.to_pylist()):
            if not width:
                fields = line.split()
                header = len(fields) == 2 and all(map(str.isdigit, fields))
                width = int(fields[1]) if header else max(len(fields) - 1, 1)
                if header:
                    continue
            word, _, numbers = line.partition(" ")
            word, seen = fold(word), seen + 1
            if word in vectors or (seen > spare and word not in wanted):
                continue
            if numbers.strip().count(" ") >= width and not numbers.lstrip("-")[:1].isdigit():
                continue  # GloVe 840B has a few entries of several words
            try:
                vectors[word] = np.array(numbers.split(), np.float32).reshape(width)
            except ValueError:
                raise lines.error(row, f"expected a word and {width} numbers") from None
    if not vectors:
        raise InputError(f"{location} has no word vectors.")
    return vectors


class Subwords:
    """A Hugging Face tokenizer, as a transform from texts to token numbers."""

    heavy = False

    def __init__(self, definition: bytes) -> None:
        self.definition = definition
        self.key = f"subwords-{digest(definition)}"

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return Subwords, (self.definition,)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        tokenizer = Tokenizer.from_buffer(self.definition)
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return tokenizer

    def __call__(self, texts: list[str]) -> pa.Array:
        encoded = self.tokenizer.encode_batch_fast(list(map(tidy, texts)), add_special_tokens=False)
        return pa.array([text.ids for text in encoded], pa.list_(pa.int32()))
