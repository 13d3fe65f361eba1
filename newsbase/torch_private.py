"""Every private name of torch that Newsdesk uses. Each is a kernel with no public equivalent."""

import torch
from torch import Tensor

_aten = torch.ops.aten


def row_dots(
    queries: Tensor, table: Tensor, values: Tensor, offsets: Tensor, owner: Tensor
) -> Tensor:
    """Return `table[values[t]] · queries[owner[t]]` for each t, without copying any vector.

    This is the gradient of the weights of `F.embedding_bag`, whose `offsets` these are.
    """
    return _aten._embedding_bag_per_sample_weights_backward(
        queries, table, values, offsets, owner, 0
    )


def sigmoid_backward_(grad: Tensor, output: Tensor) -> Tensor:
    """Overwrite a sigmoid's `output` with the gradient of its input."""
    return _aten.sigmoid_backward(grad, output, grad_input=output)


def relu_backward_(grad: Tensor, output: Tensor) -> Tensor:
    """Overwrite `grad` with the gradient of a ReLU's input."""
    return _aten.threshold_backward(grad, output, 0, grad_input=grad)
