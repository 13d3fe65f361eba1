"""Sentence encoders: choosing one, keeping its files, and turning texts into unit vectors."""

import json
from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pyarrow as pa
from tokenizers import Tokenizer

from newsbase.devices import best_device
from newsbase.errors import InputError
from newsbase.io.folder import digest
from newsbase.ragged import Ragged
from newsbase.text.hashing import HashedWords
from newsbase.text.hub import CONFIG, ENGLISH, MULTILINGUAL, TOKENIZER, WEIGHTS, Snapshot
from newsbase.text.sentence_network import DENSE, POOLING, SentenceNetwork
from newsbase.text.words import tidy

MODULES = "modules.json"
CASING = "sentence_bert_config.json"
PROMPTS = "config_sentence_transformers.json"
ORIGIN = "origin.txt"
PROMPT = "prompt.txt"
SUPPORTED = (["Transformer", "Pooling"], ["Transformer", "Pooling", "Dense"])


def _files(snapshot: Snapshot) -> dict[str, bytes]:
    """Return all that decides a model's vectors, or refuse a model whose vectors we cannot give."""

    def optional(name: str) -> dict:
        return json.loads(snapshot.path(name).read_bytes()) if snapshot.has(name) else {}

    modules = [module["type"].rpartition(".")[2] for module in optional(MODULES)]
    steps = modules[:-1] if modules[-1:] == ["Normalize"] else modules
    if steps and steps not in SUPPORTED:
        raise InputError(
            f"{snapshot.setting} is made of {', '.join(modules)}. An encoder must be a Transformer "
            "with Pooling, and at most one Dense module."
        )
    names = [CONFIG, WEIGHTS]
    names += [POOLING] if steps or snapshot.has(POOLING) else []
    names += [DENSE + CONFIG, DENSE + WEIGHTS] if "Dense" in steps else []
    files = {name: snapshot.path(name).read_bytes() for name in names}
    files[TOKENIZER] = snapshot.tokenizer(optional(CASING).get("do_lower_case", False))
    prompts = optional(PROMPTS)
    if prompt := (prompts.get("prompts") or {}).get(prompts.get("default_prompt_name")):
        if not optional(POOLING).get("include_prompt", True):
            raise InputError(f"{snapshot.setting} pools without its prompt. That is not supported.")
        files[PROMPT] = prompt.encode()
    return files | {ORIGIN: snapshot.origin.encode()}


class SentenceEncoder:
    """A pretrained transformer, as a transform from texts to unit vectors.

    It holds its publisher's files, so that a model folder can hold them too.
    """

    heavy = True
    MAX_TOKENS = 64

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self.files = dict(files)

    def __reduce__(self) -> tuple[type, tuple[dict[str, bytes]]]:
        return SentenceEncoder, (self.files,)

    @property
    def origin(self) -> str | None:
        """Where the model came from, with its revision. The first release did not record it."""
        return self.files.get(ORIGIN, b"").decode() or None

    @cached_property
    def width(self) -> int:
        config = json.loads(self.files.get(DENSE + CONFIG) or self.files[CONFIG])
        names = "out_features", "hidden_size", "dim", "d_model", "n_embd"
        return next((config[name] for name in names if name in config), 0) or len(self([""])[0])

    @cached_property
    def key(self) -> str:
        return f"sentences-2-{digest(*(self.files[name] for name in sorted(self.files)))}"

    @cached_property
    def tokenize(self) -> "Tokenize":
        return Tokenize(self.files, self.MAX_TOKENS)

    @cached_property
    def network(self) -> SentenceNetwork:
        return SentenceNetwork(self.files).to(best_device())

    def __call__(self, texts: list[str]) -> pa.Array:
        vectors = np.empty((0, 1), np.float32)
        if texts:
            vectors = self.network.encode(self.tokenize(texts)).cpu().numpy()
        return Ragged(vectors, np.arange(len(texts) + 1)).to_arrow()


class Tokenize:
    """An encoder's prompt and tokenizer, as a function from texts to at least one token each."""

    def __init__(self, files: Mapping[str, bytes], most: int) -> None:
        self.prompt = files.get(PROMPT, b"").decode()
        self.tokenizer = Tokenizer.from_buffer(files[TOKENIZER])
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(most)

    def __call__(self, texts: list[str]) -> Ragged:
        encoded = self.tokenizer.encode_batch_fast([self.prompt + tidy(text) for text in texts])
        return Ragged.from_lists([text.ids or [0] for text in encoded], np.int32)


def encoder_files(source: str, language: str) -> dict[str, bytes]:
    """Return the files of the encoder that the setting `encoder` names. `words` has none."""
    if source == "words":
        return {}
    if source == "auto":
        source = ENGLISH if language == "en" else MULTILINGUAL
    wanted = CONFIG, TOKENIZER, WEIGHTS, MODULES, CASING, PROMPTS, POOLING
    return _files(
        Snapshot.of(source, [*wanted, DENSE + CONFIG, DENSE + WEIGHTS], "encoder", "words")
    )


def encoder_of(files: Mapping[str, bytes]) -> SentenceEncoder | HashedWords:
    return SentenceEncoder(files) if files else HashedWords()
