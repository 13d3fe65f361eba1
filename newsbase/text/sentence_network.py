"""A pretrained transformer that gives one unit vector per text, as sentence-transformers does."""

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from newsbase import tensors
from newsbase.errors import InputError
from newsbase.ragged import Ragged, offsets_of, runs
from newsbase.text.hub import CONFIG, WEIGHTS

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
TOKENS_PER_CALL = {"cpu": 1024, "cuda": 32_768}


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


class SentenceNetwork(nn.Module):
    """The transformer, its pooling and any Dense module. Its dropout is always off."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        super().__init__()
        self.pooling = _pooling(json.loads(files.get(POOLING, b"{}")))
        self.transformer = _transformer(files)
        self.dense = _dense(files)
        self.eval()

    def train(self, mode: bool = True) -> "SentenceNetwork":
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

    def forward(self, tokens: Tokens) -> Tensor:
        ids, mask = tokens
        states = self.transformer(input_ids=ids, attention_mask=mask).last_hidden_state.float()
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
        return F.normalize(self.dense(pooled).float())

    @torch.no_grad()
    def encode(self, texts: Ragged) -> Tensor:
        """Return the vectors of one or more tokenised texts, in batches of like length."""
        device = self.transformer.get_input_embeddings().weight.device
        order = np.argsort(texts.lengths, kind="stable")
        groups = runs(offsets_of(texts.lengths[order]), TOKENS_PER_CALL[device.type])
        batches = (tensors.to_device(Tokens.of(texts.take(order[g])), device) for g in groups)
        return torch.cat(list(map(self, batches)))[np.argsort(order)]
