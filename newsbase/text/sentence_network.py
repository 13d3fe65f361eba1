"""A pretrained transformer that gives one unit vector per text, as sentence-transformers does."""

import copy
import json
import platform
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from newsbase import tensors
from newsbase.devices import has_bf16
from newsbase.errors import InputError
from newsbase.ragged import Ragged
from newsbase.text.hub import CONFIG, WEIGHTS
from newsbase.torch_private import PackedLinear

POOLING = "1_Pooling/config.json"
DENSE = "2_Dense/"
POOLINGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_lasttoken": "lasttoken",
}
"""The supported poolings, by the flags with which older releases of sentence-transformers saved."""
ACTIVATIONS = {"Tanh": nn.Tanh, "Identity": nn.Identity}
TOKENS_PER_CALL = {"cpu": 2048, "cuda": 32_768}
LARGE = 1_000_000
"""A transformer whose layers have fewer weights gains nothing from bf16."""
TAKE_FULL_MASKS = ("bert", "roberta", "xlm-roberta")
"""The kinds of transformer that take a mask for the attention's logits as it is."""


class Tokens(NamedTuple):
    ids: Tensor  # [B, S]
    mask: Tensor | None
    """None if no text is padded, which lets attention take its fastest path."""

    @staticmethod
    def of(texts: Ragged) -> "Tokens":
        ids = tensors.tensor(texts.padded(-1))
        return Tokens(ids.clamp(min=0), ids >= 0 if len(texts.values) < ids.numel() else None)


def _pooling(config: dict[str, Any]) -> str:
    flags = [POOLINGS.get(k, k) for k, on in config.items() if on and k.startswith("pooling_mode_")]
    modes = config.get("pooling_mode") or flags or "mean"
    mode = modes if isinstance(modes, str) else " and ".join(modes)
    if mode not in POOLINGS.values():
        supported = ", ".join(POOLINGS.values())
        raise InputError(f"The encoder pools by {mode}. Only one of {supported} is supported.")
    return mode


def _transformer(files: Mapping[str, bytes]) -> Any:
    import transformers  # takes seconds, and many processes never encode

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as folder:
        for name in (CONFIG, WEIGHTS):
            Path(folder, name).write_bytes(files[name])
        try:
            config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
            has_encoder = type(config) in transformers.MODEL_FOR_TEXT_ENCODING_MAPPING
            kind = transformers.AutoModelForTextEncoding if has_encoder else transformers.AutoModel
            network, loading = kind.from_pretrained(
                folder,
                dtype=torch.float32,
                use_safetensors=True,
                attn_implementation="eager",  # the fused kernels are slower on headlines
                trust_remote_code=False,
                output_loading_info=True,
            )
        except (RuntimeError, ValueError) as error:
            cause = str(error).splitlines()[0].replace(folder, "the encoder")
            raise InputError(f"The encoder cannot be loaded: {cause}") from None
    if missing := sorted(key for key in loading["missing_keys"] if not key.startswith("pooler.")):
        raise InputError(
            f"The encoder's weights do not fit its {CONFIG}: {len(missing)} are missing, "
            f"such as {missing[0]}."
        )
    return network


def _dense(files: Mapping[str, bytes]) -> nn.Module:
    if DENSE + CONFIG not in files:
        return nn.Identity()
    config = json.loads(files[DENSE + CONFIG])
    activation = ACTIVATIONS.get(config["activation_function"].rpartition(".")[2])
    if activation is None or config.get("use_residual"):
        raise InputError("The encoder's Dense module must be linear, with Tanh or no activation.")
    linear = nn.Linear(config["in_features"], config["out_features"], config["bias"])
    nn.ModuleDict({"linear": linear}).load_state_dict(tensors.from_bytes(files[DENSE + WEIGHTS]))
    return nn.Sequential(linear, activation())


def _packed(transformer: Any, dtype: torch.dtype) -> Any:
    """Return a copy for inference on x86. It shares all weights but those of the linear layers."""
    shared = {id(each): each for each in (*transformer.parameters(), *transformer.buffers())}
    packed = copy.deepcopy(transformer, shared)
    for parent in list(packed.modules()):
        activation = getattr(parent, "intermediate_act_fn", None)
        has_gelu = type(activation).__name__ == "GELUActivation"
        for name, layer in list(parent.named_children()):
            if type(layer) is nn.Linear:
                setattr(parent, name, PackedLinear(layer, dtype, TOKENS_PER_CALL["cpu"], has_gelu))
        if has_gelu:
            parent.intermediate_act_fn = nn.Identity()
    return packed


def _by_equal_length(lengths: np.ndarray, tokens: int) -> Iterator[np.ndarray]:
    for length in np.unique(lengths):
        rows = np.flatnonzero(lengths == length)
        yield from np.array_split(rows, -(-len(rows) * length // tokens))


def _forget_copies(network: "SentenceNetwork", incompatible_keys: object) -> None:
    network._copies.clear()


class SentenceNetwork(nn.Module):
    """The transformer, its pooling and any Dense module. Its dropout is always off."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        super().__init__()
        self.pooling = _pooling(json.loads(files.get(POOLING, b"{}")))
        self.transformer = _transformer(files)
        self.dense = _dense(files)
        layers = (each for each in self.transformer.modules() if isinstance(each, nn.Linear))
        self.allows_bf16 = sum(each.weight.numel() for each in layers) >= LARGE
        self._copies: dict[torch.dtype, Any] = {}
        """The results of `_packed`, until the weights change."""
        self.register_load_state_dict_post_hook(_forget_copies)
        self.eval()

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_copies": {}}

    def train(self, mode: bool = True) -> "SentenceNetwork":
        if mode:
            self._copies.clear()
        return super().train(False)

    def tune_only(self, layers: int) -> None:
        """Leave only the top layers as parameters, so that nothing else is trained or saved."""
        depth = self.transformer.config.num_hidden_layers
        stacks = (m for m in self.modules() if isinstance(m, nn.ModuleList) and len(m) == depth)
        tuned = set(next(stacks, nn.ModuleList())[max(depth - layers, 0) :].modules())
        for module in set(self.modules()) - tuned:
            for name, weight in list(module.named_parameters(recurse=False)):
                delattr(module, name)
                module.register_buffer(name, weight.detach(), persistent=False)

    def forward(self, tokens: Tokens, transformer: Any = None) -> Tensor:
        (ids, mask), transformer = tokens, transformer or self.transformer
        attention_mask = mask
        if mask is not None and transformer.config.model_type in TAKE_FULL_MASKS:
            attention_mask = ~mask[:, None, None] * -1e9  # any other is read, which stalls a GPU
        states = transformer(input_ids=ids, attention_mask=attention_mask).last_hidden_state.float()
        real = (torch.ones_like(ids, dtype=torch.bool) if mask is None else mask)[..., None]
        match self.pooling:
            case "cls":
                pooled = states[:, 0]
            case "max":
                pooled = states.masked_fill(~real, -torch.inf).amax(1)
            case "lasttoken":
                pooled = states.take_along_dim(real.sum(1, keepdim=True) - 1, 1)[:, 0]
            case _:
                pooled = (states * real).sum(1) / real.sum(1)
        with torch.autocast(ids.device.type, enabled=False):
            return F.normalize(self.dense(pooled))

    @torch.no_grad()
    def encode(self, texts: Ragged) -> Tensor:
        """Return the vectors of one or more tokenised texts, in bf16 where that is fast.

        No text is padded, so that its vector does not depend on the others.
        """
        transformer, device = (
            self.transformer,
            self.transformer.get_input_embeddings().weight.device,
        )
        bf16 = self.allows_bf16 and has_bf16(device)
        if device.type == "cpu" and platform.machine().lower() in ("x86_64", "amd64"):
            dtype = torch.bfloat16 if bf16 else torch.float32
            if dtype not in self._copies:
                self._copies[dtype] = _packed(transformer, dtype)
            transformer = self._copies[dtype]
        groups = list(_by_equal_length(texts.lengths, TOKENS_PER_CALL[device.type]))
        batches = (tensors.to_device(Tokens.of(texts.take(rows)), device) for rows in groups)
        with torch.autocast(device.type, torch.bfloat16, enabled=bf16):
            vectors = torch.cat([self(batch, transformer) for batch in batches])
        return vectors[np.argsort(np.concatenate(groups))]
