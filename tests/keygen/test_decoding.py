from itertools import product

import pytest
import torch

from keygen.models.seq2seq.decoding import beam_search

END = 0


def test_a_wide_beam_finds_every_likely_sequence_of_each_title():
    torch.manual_seed(0)
    chain = torch.rand(2, 3, 3).softmax(2)  # title, last token, next token

    def step(titles, tokens, states):
        return chain[titles, tokens], states

    found = beam_search(step, torch.zeros(2), 1, END, width=50, steps=3, floor=0.03)
    for title in range(2):
        expected = {}
        for tokens in (t for n in range(3) for t in product([1, 2], repeat=n)):
            chance = chain[title, [1, *tokens], [*tokens, END]].prod().item()
            if chance > 0.03:
                expected[tokens] = chance
        assert {tuple(f.tokens): f.probability for f in found[title]} == pytest.approx(expected)
        assert found[title] == sorted(found[title], key=lambda f: -f.probability)
