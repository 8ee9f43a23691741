"""Gives each network the runner that suits it and this machine."""

from typing import TYPE_CHECKING

from pipeline.segmentation.marks import LAYOUTS
from pipeline.segmentation.protocol import SCREEN, OwnNetwork, Runner
from pipeline.settings import SegmenterSettings

if TYPE_CHECKING:
    import torch


def open_runner(
    network: "OwnNetwork | torch.nn.Module", gpus: "list[torch.device]", settings: SegmenterSettings
) -> Runner:
    """Each runner's library takes a while to import, so only the chosen one's is."""
    fast = settings.precision == "fast"
    if isinstance(network, OwnNetwork) and not gpus:
        from pipeline.segmentation.runners.graphs.runner import GraphRunner

        return GraphRunner(network, in_int8=fast)

    from pipeline.segmentation.runners.cpu import CpuRunner
    from pipeline.segmentation.runners.gpu import GpuRunner

    module = _in_torch(network) if isinstance(network, OwnNetwork) else network
    module.eval().requires_grad_(False)
    if gpus:
        return GpuRunner(module, gpus, settings.batch_size, fast and gpus[0].type == "cuda")
    return CpuRunner(module, fast)


def _in_torch(network: OwnNetwork) -> "torch.nn.Module":
    from pipeline.segmentation.landmark_network import load_network
    from pipeline.segmentation.screen import load_screen

    if network.name == SCREEN:
        return load_screen(network.weights)
    return load_network(LAYOUTS[network.name], network.weights)
