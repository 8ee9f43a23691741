"""What every segmentation network here shares: its shape, its samples and its loss."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.random import Generator

from pipeline.imaging.arrays import Array, resize
from pipeline.segmentation.architecture import build_network
from pipeline.segmentation.network_input import CHANNELS, network_input
from pipeline.training.films import STORED_SIZE, Film

ENCODER = "tu-resnet18.a1_in1k"
UNKNOWN = -1.0
ENTROPY_WEIGHT = 3
Pools = Sequence[tuple[float, Sequence[Film]]]


def architecture(classes: int, half_size: bool) -> dict[str, Any]:
    return {
        "encoder_name": ENCODER,
        "decoder_channels": [128, 64, 32, 32, 32] if half_size else [128, 64, 32, 16, 16],
        "in_channels": CHANNELS,
        "classes": classes,
    }


def new_network(
    classes: int, start_from: torch.nn.Module | None = None, half_size: bool = False
) -> torch.nn.Module:
    """ImageNet weights, or another network's as far as the two have the same shape."""
    arguments = architecture(classes, half_size) | {"encoder_weights": None if start_from else True}
    network = build_network(arguments, "Unet", half_size)
    state = network.state_dict()
    # Most pixels lie outside any one structure.
    state["segmentation_head.0.bias"].fill_(-3)
    for name, learnt in (start_from.state_dict() if start_from else {}).items():
        if name not in state or (
            name.startswith("segmentation_head") and learnt.shape[1:] != state[name].shape[1:]
        ):
            continue
        shared = tuple(
            slice(min(pair)) for pair in zip(learnt.shape, state[name].shape, strict=True)
        )
        state[name][shared] = learnt[shared]
    return network


def draw(pools: Pools, random: Generator) -> Film:
    # A teacher that was trained only briefly may be sure of no film, and leave its pool empty.
    shares = np.array([share * bool(films) for share, films in pools])
    _, films = pools[random.choice(len(pools), p=shares / shares.sum())]
    return films[int(random.integers(len(films)))]


def mask_loss(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """The Dice loss, carrying the gradient of Dice plus cross-entropy, over labelled channels.

    The gradient is written out because autograd's version takes as long as the network on a CPU.
    """
    scores = logits.permute(0, 2, 3, 1).flatten(1, 2)
    with torch.no_grad():
        truth = targets.permute(0, 2, 3, 1).flatten(1, 2)
        known = (truth[:, :1] != UNKNOWN).float()
        guess = scores.sigmoid()

        def summed(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
            return (torch.bmm(first.mT, second).diagonal(dim1=1, dim2=2) * known[:, 0]).sum(0)

        total = summed(guess, guess) + summed(truth, truth) + 1
        dice = (2 * summed(guess, truth) + 1) / total
        gradient = (guess * dice).sub_(truth).mul_(2 / total / len(dice))
        gradient.mul_(torch.addcmul(guess, guess, guess, value=-1))
        gradient.add_(guess.sub_(truth), alpha=ENTROPY_WEIGHT / scores.numel()).mul_(known)
    carrier = torch.dot(scores.flatten(), gradient.flatten())
    return 1 - dice.mean() + carrier - carrier.detach()


@torch.inference_mode()
def predict(network: torch.nn.Module, film: Film, sizes: Sequence[int]) -> Array:
    """Probabilities on the film's grid, averaged over several input sizes."""
    device = next(network.parameters()).device
    total: Array = np.zeros(1, np.float32)
    for size in sizes:
        inputs = torch.from_numpy(network_input(film.pixels.astype(np.float32), size))[None]
        with torch.autocast(device.type, torch.bfloat16, enabled=device.type != "mps"):
            logits = network(inputs.to(device, memory_format=torch.channels_last))
        shares = logits[0].float().sigmoid().permute(1, 2, 0).cpu().numpy()
        total = total + resize(shares, STORED_SIZE, STORED_SIZE)
    return np.asarray(total / len(sizes))


def decisiveness(probabilities: Array) -> Array:
    """For each channel, the Dice that the network expects of its own mask."""
    masks = probabilities > 0.5
    expected: Array = 2 * (probabilities * masks).sum((0, 1))
    return np.asarray(expected / (masks.sum((0, 1)) + probabilities.sum((0, 1)) + 1e-6))
