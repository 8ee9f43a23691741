"""Merges batch normalisation into the convolution before it, which saves a pass over the data."""

import copy

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval


def with_batch_norm_folded(network: nn.Module, trial: torch.Tensor) -> nn.Module:
    """A copy. It is wrong if a convolution's output has another use, so compare the two."""
    folded = copy.deepcopy(network)
    for convolution, norm in _pairs(folded, trial).items():
        merged = fuse_conv_bn_eval(convolution, folded.get_submodule(norm))  # type: ignore[arg-type]
        convolution.weight, convolution.bias = merged.weight, merged.bias
        parent, _, name = norm.rpartition(".")
        setattr(folded.get_submodule(parent), name, nn.Identity())
    return folded


def _pairs(network: nn.Module, trial: torch.Tensor) -> dict[nn.Conv2d, str]:
    """Found by watching one pass, since networks nest and name their layers in every way."""
    names = {module: name for name, module in network.named_modules()}
    made_by: dict[torch.Tensor, nn.Conv2d] = {}
    pairs: dict[nn.Conv2d, str] = {}

    def watch(module: nn.Module, inputs: tuple[torch.Tensor], output: torch.Tensor) -> None:
        if isinstance(module, nn.Conv2d):
            made_by[output] = module
        elif inputs[0] in made_by and module.track_running_stats:
            pairs[made_by[inputs[0]]] = names[module]

    # Subclasses do more than their parents, such as padding or an activation.
    hooks = [
        m.register_forward_hook(watch) for m in names if type(m) in (nn.Conv2d, nn.BatchNorm2d)
    ]
    with torch.no_grad():
        network(trial)
    for hook in hooks:
        hook.remove()
    return pairs
