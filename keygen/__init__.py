"""Keywords from headlines, without Ray."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from keygen.generator import KeywordGenerator

__all__ = ["KeywordGenerator"]


def __getattr__(name: str) -> Any:
    # On demand, so that processes which only parse corpora never import torch.
    if name != "KeywordGenerator":
        raise AttributeError(name)
    from keygen.generator import KeywordGenerator

    return KeywordGenerator
