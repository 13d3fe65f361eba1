"""How fast training could be if a step were only its matrix products."""

import timeit

import torch

from newsbase.layers import linear


def samples_per_second(multiplications: float, dtype: torch.dtype) -> float:
    """At the speed of large square products, for a batch of 64 whose forward pass has so many
    `multiplications`. The backward pass has twice as many.
    """
    a, b = torch.randn(4096, 1024).to(dtype), torch.randn(1024, 1024).to(dtype)
    speed = 4096 * 1024**2 / min(timeit.repeat(lambda: linear(a, b, None), number=1, repeat=30))
    return 64 * speed / (3 * multiplications)
