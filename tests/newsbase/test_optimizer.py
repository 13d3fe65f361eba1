import copy

import pytest
import torch

from newsbase.training.optimizer import RowwiseAdam, WordTable


def steps(weight, optimizer, gradients):
    for weight.grad in gradients:
        optimizer.step()
    return weight.detach()


def some_gradients(count):
    """Of a table of 30 rows, with repeats, and never of the last row."""
    torch.manual_seed(0)
    table = WordTable(30, 4)
    losses = ((table(torch.randint(29, (12,))) * torch.randn(12, 4)).sum() for _ in range(count))
    return [torch.autograd.grad(loss, table.weight)[0] for loss in losses]


def test_the_sparse_gradient_of_a_cpu_and_the_dense_one_of_a_gpu_agree():
    sparse, a, b = some_gradients(20), WordTable(30, 4).weight, WordTable(30, 4).weight
    assert sparse[0].is_sparse
    dense = [each.to_dense() for each in sparse]
    torch.testing.assert_close(
        steps(a, RowwiseAdam([a]), sparse), steps(b, RowwiseAdam([b]), dense)
    )
    assert a[:-1].all() and not a[-1].any()


def test_a_rare_word_moves_about_as_far_as_with_adam():
    once = [torch.full((1, 4), float(step == 2000)) for step in range(2200)]
    a, b = WordTable(1, 4).weight, WordTable(1, 4).weight
    ours, adams = steps(a, RowwiseAdam([a]), once), steps(b, torch.optim.Adam([b]), once)
    assert ours.mean().item() == pytest.approx(adams.mean().item(), rel=0.02)


def test_it_resumes_from_its_state():
    gradients, a = some_gradients(6), WordTable(30, 4).weight
    first = RowwiseAdam([a])
    b = steps(a, first, gradients[:3]).clone().requires_grad_()
    second = RowwiseAdam([b])
    second.load_state_dict(copy.deepcopy(first.state_dict()))
    assert torch.equal(steps(a, first, gradients[3:]), steps(b, second, gradients[3:]))
