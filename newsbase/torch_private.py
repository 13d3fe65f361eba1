"""Every private name of torch that Newsdesk uses. Each is a kernel with no public equivalent."""

import torch
from torch import Tensor, nn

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


class PackedLinear(nn.Module):
    """A linear layer for inference on x86, whose weights are already in oneDNN's own layout.

    torch gives fp32 products to MKL, which is half as fast on AMD's processors, and rearranges bf16
    weights at every call. With `gelu`, that activation is fused into the product.
    """

    def __init__(self, layer: nn.Linear, dtype: torch.dtype, rows: int, gelu: bool = False) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach().to(dtype), rows)
        self.bias = None if layer.bias is None else layer.bias.detach().to(dtype)
        self.activation: tuple[object, ...] = ("gelu", [], "none") if gelu else ("none", [], "")

    def forward(self, x: Tensor) -> Tensor:
        x = x.to(self.weight.dtype)
        return torch.ops.mkldnn._linear_pointwise(x, self.weight, self.bias, *self.activation)
