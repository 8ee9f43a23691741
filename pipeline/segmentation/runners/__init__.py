"""Runs a network on whatever this machine has, as fast as its answers allow."""

import torch

from pipeline.common.memory import keep_freed_memory
from pipeline.segmentation.device import visible_gpus
from pipeline.segmentation.protocol import Runner
from pipeline.segmentation.runners.cpu import CpuRunner
from pipeline.segmentation.runners.gpu import GpuRunner
from pipeline.settings import SegmenterSettings


def open_runner(network: torch.nn.Module, settings: SegmenterSettings) -> Runner:
    # Shards run side by side, and a fixed thread count keeps the sums in one order.
    torch.set_num_threads(1)
    keep_freed_memory()
    network, fast = network.eval().requires_grad_(False), settings.precision == "fast"
    if gpus := visible_gpus():
        return GpuRunner(network, gpus, settings.batch_size, fast and gpus[0].type == "cuda")
    return CpuRunner(network, fast)
