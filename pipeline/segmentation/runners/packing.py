"""Keeps convolution weights in oneDNN's own layout. PyTorch would rearrange them on every call."""

import copy

import torch
from torch import nn


class PackedConvolution(nn.Module):
    """It uses the operators that PyTorch's compiler does, which are private: check its answers."""

    def __init__(self, convolution: nn.Conv2d) -> None:
        super().__init__()
        self.weight, self.bias = convolution.weight, convolution.bias
        self._geometry = (
            convolution.padding,
            convolution.stride,
            convolution.dilation,
            convolution.groups,
        )
        self._packed: dict[torch.Size, torch.Tensor] = {}

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        operators = torch.ops.mkldnn
        if (packed := self._packed.get(inputs.shape)) is None:
            packed = operators._reorder_convolution_weight(
                self.weight, *self._geometry, inputs.shape
            )
            self._packed = {inputs.shape: packed}
        outputs: torch.Tensor = operators._convolution_pointwise(
            inputs, packed, self.bias, *self._geometry, "none", [], ""
        )
        return outputs


def with_weights_packed(network: nn.Module) -> nn.Module:
    packed = copy.deepcopy(network)
    for parent in list(packed.modules()):
        for name, child in parent.named_children():
            if type(child) is nn.Conv2d and child.padding_mode == "zeros":
                setattr(parent, name, PackedConvolution(child))
    return packed
