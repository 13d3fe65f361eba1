"""News recommendation, without Ray."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from newsrec.recommend.recommender import Recommender

__all__ = ["Recommender"]


def __getattr__(name: str) -> Any:
    # On demand, so that processes which only parse logs never import torch.
    if name != "Recommender":
        raise AttributeError(name)
    from newsrec.recommend.recommender import Recommender

    return Recommender
