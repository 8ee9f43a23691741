"""Starts, trains and saves one landmark network."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import load_file, save

from pipeline.common.errors import UsageError
from pipeline.segmentation.landmark_network import LandmarkNetwork, load_network
from pipeline.segmentation.marks import LAYOUTS
from pipeline.sources import seen_films
from pipeline.training.loop import fit
from pipeline.training.losses import landmark_loss
from pipeline.training.samples import Pools, Samples

SMP_WEIGHTS, SMP_ENCODER = "model.safetensors", "encoder.model."


@dataclass(frozen=True)
class Schedule:
    steps: int
    learning_rate: float
    keep_first_layers: bool


def is_trained(start: Path | None) -> bool:
    return start is not None and all((start / f"{n}.safetensors").is_file() for n in LAYOUTS)


def films_behind(start: Path | None) -> dict[seen_films.Entry, str]:
    """What the starting networks have seen. ImageNet and a bare checkpoint have no such list."""
    return seen_films.read_uses(start) if start and (start / seen_films.FILE).is_file() else {}


def starting_network(name: str, start: Path | None) -> LandmarkNetwork:
    """From a trained folder, from a ResNet-18 checkpoint's encoder, or else from ImageNet."""
    torch.manual_seed(0)
    if start is None:
        return LandmarkNetwork(LAYOUTS[name], pretrained=True)
    if (start / f"{name}.safetensors").is_file():
        return load_network(LAYOUTS[name], start / f"{name}.safetensors")
    network = LandmarkNetwork(LAYOUTS[name])
    try:
        state = load_file(start / SMP_WEIGHTS)
        network.encoder.load_state_dict(
            {key: state[SMP_ENCODER + key] for key in network.encoder.state_dict()}
        )
    except (OSError, KeyError, RuntimeError):
        raise UsageError(
            f"{start} holds neither {name}.safetensors nor a two-channel ResNet-18 checkpoint. "
            "Give --start a folder that `cxrforge train` wrote."
        ) from None
    return network


def train_network(
    name: str,
    network: LandmarkNetwork,
    pools: Pools,
    schedule: Schedule,
    checkpoint: Path,
    announce: Callable[[str], None],
) -> None:
    layout = LAYOUTS[name]
    # Layers that have met radiographs need no more learning, and cost a quarter of the time.
    early = ("conv1", "bn1", "layer1") if layout.masks else ("conv1", "bn1")
    for layer in early if schedule.keep_first_layers else ():
        network.encoder.get_submodule(layer).requires_grad_(False)
    fit(
        network,
        Samples(layout, pools),
        partial(landmark_loss, layout),
        checkpoint,
        schedule.steps,
        schedule.learning_rate,
        # A second round, of another length, sees other views than the first.
        seed=schedule.steps,
        announce=announce,
    )


def save_network(network: torch.nn.Module, path: Path) -> None:
    """Kernels in 16 bits, which halves the file and changes no finding."""
    state = network.state_dict()
    save_state({name: v.half() if v.ndim == 4 else v for name, v in state.items()}, path)


def save_state(state: dict[str, torch.Tensor], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(save({name: value.cpu().contiguous() for name, value in state.items()}))
