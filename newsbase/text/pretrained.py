"""Pretrained tokenizers, word vectors and sentence encoders, from files or the Hugging Face Hub."""

import json
import tempfile
from collections.abc import Mapping, Set
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from tokenizers import Tokenizer
from torch.nn import functional as F

from newsbase.errors import InputError
from newsbase.io.files import File
from newsbase.io.folder import digest
from newsbase.io.lines import Lines, Text
from newsbase.io.location import Location
from newsbase.ragged import Ragged
from newsbase.text.words import fold, tidy

CONFIG, TOKENIZER, WEIGHTS = "config.json", "tokenizer.json", "model.safetensors"
POOLING = "1_Pooling/config.json"


def fetch(model: str, file: str, setting: str, offline_value: str) -> Path:
    """Return the path of one file of a model, which is a local folder or a name on the Hub."""
    folder = Path(model).expanduser()
    if folder.is_dir():
        if not (folder / file).is_file():
            raise InputError(f"{setting}={model}: the folder has no {file}.")
        return folder / file
    try:
        return Path(hf_hub_download(model, file))
    except Exception as error:  # the Hub's own errors, and those of whichever HTTP client it uses
        raise InputError(
            f"{setting}={model} is not on this machine, and its {file} could not be downloaded "
            f"({type(error).__name__}). Give a local folder with --set {setting}=PATH, point "
            f"HF_ENDPOINT at a mirror, or use --set {setting}={offline_value}, which needs no "
            "download."
        ) from None


def token_table(weights: Path) -> np.ndarray:
    """Return a Hugging Face model's input embeddings, without loading the rest."""
    with safe_open(weights, "pt") as file:
        names = file.keys()
        for name in names:
            if name.endswith(("word_embeddings.weight", "embed_tokens.weight", "wte.weight")):
                return file.get_tensor(name).float().numpy()
    raise InputError(f"{weights} has no table of token vectors.")


def read_word_vectors(location: Location, wanted: Set[str], spare: int) -> dict[str, np.ndarray]:
    """Read the `wanted` words and the first `spare` others from a GloVe or word2vec text file.

    Words are folded, and the first spelling wins: these files list the commonest first.
    """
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


class SentenceEncoder:
    """A pretrained transformer, as a transform from texts to unit vectors.

    It holds its publisher's files unchanged, so that a model folder can hold them too.
    """

    heavy = True
    MAX_TOKENS = 64
    BATCH = 64

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self.files = dict(files)
        self.width: int = json.loads(files[CONFIG])["hidden_size"]

    def __reduce__(self) -> tuple[type, tuple[dict[str, bytes]]]:
        return SentenceEncoder, (self.files,)

    @cached_property
    def key(self) -> str:
        return f"sentences-{digest(*(self.files[name] for name in sorted(self.files)))}"

    @cached_property
    def _parts(self) -> tuple[Tokenizer, Any]:
        import transformers  # takes seconds, and many processes never encode

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        with tempfile.TemporaryDirectory() as folder:
            for name in (CONFIG, WEIGHTS):
                Path(folder, name).write_bytes(self.files[name])
            network = transformers.AutoModel.from_pretrained(
                folder, dtype=torch.float32, use_safetensors=True, trust_remote_code=False
            )
        tokenizer = Tokenizer.from_buffer(self.files[TOKENIZER])
        tokenizer.no_padding()
        tokenizer.enable_truncation(self.MAX_TOKENS)
        return tokenizer, network.eval().to("cuda" if torch.cuda.is_available() else "cpu")

    @torch.no_grad()
    def __call__(self, texts: list[str]) -> pa.Array:
        tokenizer, network = self._parts
        first_only = json.loads(self.files.get(POOLING, b"{}")).get("pooling_mode_cls_token")
        encoded = tokenizer.encode_batch_fast(list(map(tidy, texts)))
        tokens = Ragged.from_lists([text.ids or [0] for text in encoded])
        vectors = np.empty((len(texts), self.width), np.float32)
        by_length = np.argsort(tokens.lengths, kind="stable")
        for start in range(0, len(texts), self.BATCH):
            rows = by_length[start : start + self.BATCH]
            ids = torch.as_tensor(tokens.take(rows).padded(-1), device=network.device)
            mask = ids >= 0
            states = network(input_ids=ids * mask, attention_mask=mask).last_hidden_state
            pooled = states[:, 0] if first_only else (states * mask[..., None]).sum(1)
            vectors[rows] = F.normalize(pooled).cpu().numpy()
        return Ragged(vectors, np.arange(len(texts) + 1)).to_arrow()
