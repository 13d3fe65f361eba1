"""Beam search over many titles at once."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

Step = Callable[[Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]
"""(titles [L], last tokens [L], states [L, ...]) -> (probabilities [L, V], next states)"""


class Finished(NamedTuple):
    tokens: list[int]
    probability: float


def beam_search(
    step: Step, states: Tensor, start: int, end: int, width: int, steps: int, floor: float
) -> list[list[Finished]]:
    """Return each title's likeliest sequences, best first, without the start and end marks.

    Unfinished hypotheses are one flat list, with at most `width` per title. One that falls to
    `floor` is dropped, since more tokens cannot raise it, so most titles need far fewer. At width 1
    this is greedy decoding, and a sequence that runs out of steps is kept.
    """
    count, device = len(states), states.device
    titles = torch.arange(count, device=device)
    tokens = torch.full((count, 1), start, device=device)
    chances = torch.ones(count, dtype=torch.float64, device=device)
    finished: list[list[Finished]] = [[] for _ in range(count)]
    for remaining in reversed(range(steps)):
        probabilities, states = step(titles, tokens[:, -1], states)
        best, words = probabilities.topk(min(width, probabilities.shape[1]))
        options, order = (chances[:, None] * best).flatten().sort(descending=True, stable=True)
        owners, by_title = titles[order // best.shape[1]].sort(stable=True)
        rank = torch.arange(len(owners), device=device) - torch.searchsorted(owners, owners)
        keep = by_title[(rank < width) & (options[by_title] > floor)]
        parents, chances = order[keep] // best.shape[1], options[keep]
        titles, states = titles[parents], states[parents]
        tokens = torch.cat([tokens[parents], words.flatten()[order[keep], None]], 1)

        done = (tokens[:, -1] == end) | (width == 1 and not remaining)
        rows = (part[done].tolist() for part in (titles, tokens[:, 1:], chances))
        for title, sequence, chance in zip(*rows, strict=True):
            finished[title].append(Finished([t for t in sequence if t != end], chance))
        titles, tokens, chances, states = (x[~done] for x in (titles, tokens, chances, states))
        if not len(titles):
            break
    return [sorted(found, key=lambda each: -each.probability) for found in finished]
