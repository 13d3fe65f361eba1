"""Which processor a network runs on, and whether that has fast bf16."""

import torch

CPU = torch.device("cpu")


def best_device() -> torch.device:
    return torch.device("cuda") if torch.cuda.is_available() else CPU


def has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(name) for name in ("avx512_bf16", "amx_tile"))
