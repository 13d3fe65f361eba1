"""The files of a pretrained model, from a folder or from the Hugging Face Hub."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import snapshot_download
from tokenizers import Tokenizer, normalizers

from newsbase.errors import InputError

CONFIG, TOKENIZER, WEIGHTS = "config.json", "tokenizer.json", "model.safetensors"
ENGLISH = "sentence-transformers/all-MiniLM-L6-v2@1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
MULTILINGUAL = (
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    "@e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
)
CHINESE_TOKENS = "google-bert/bert-base-chinese"


@dataclass(frozen=True)
class Snapshot:
    """A model's files on this machine, all of one revision."""

    folder: Path
    origin: str
    """`NAME@COMMIT` for a model of the Hub, or else the name of its folder."""
    setting: str
    """The setting that named it, as messages show it."""

    @staticmethod
    def of(source: str, files: Sequence[str], setting: str, offline_value: str) -> "Snapshot":
        """Open a folder, or download those of the `files` that `NAME` or `NAME@REVISION` has."""
        folder, given = Path(source).expanduser(), f"{setting}={source}"
        if folder.is_dir():
            return Snapshot(folder, folder.resolve().name, given)
        name, _, revision = source.partition("@")
        try:
            path = snapshot_download(name, revision=revision or None, allow_patterns=list(files))
        except Exception as error:  # the Hub's own errors, and those of its HTTP client
            raise InputError(
                f"{given} is not on this machine, and could not be downloaded "
                f"({type(error).__name__}). Give a local folder with --set {setting}=PATH, point "
                f"HF_ENDPOINT at a mirror, or use --set {setting}={offline_value}, which needs no "
                "download."
            ) from None
        return Snapshot(Path(path), f"{name}@{Path(path).name}", given)

    def has(self, name: str) -> bool:
        return (self.folder / name).is_file()

    def path(self, name: str) -> Path:
        if not self.has(name):
            raise InputError(
                f"{self.setting}: the model has no {name}. Saving it again with a current "
                "sentence-transformers or transformers writes one."
            )
        return self.folder / name

    def tokenizer(self, lower_case: bool = False) -> bytes:
        """Return the tokenizer's definition, made to lower the case if asked or if it must.

        It must if its vocabulary has no capitals, as with bert-base-chinese. It would read `NBA`
        and `GDP` as one unknown token.
        """
        definition = self.path(TOKENIZER).read_bytes()
        tokenizer = Tokenizer.from_buffer(definition)
        unknown = getattr(tokenizer.model, "unk_token", None)
        if not lower_case and unknown not in tokenizer.encode("A E I").tokens:
            return definition
        own = [tokenizer.normalizer] if tokenizer.normalizer else []
        tokenizer.normalizer = normalizers.Sequence([normalizers.Lowercase(), *own])
        return tokenizer.to_str().encode()
