"""CXAS with random weights: its forward pass is the baseline, and it is a backend of ours too."""

import importlib.util
import statistics
import time
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.engine.job import worker_count
from pipeline.segmentation.backends.cxas import INPUT_SIZE
from pipeline.segmentation.device import best_device, use_true_float32
from pipeline.speed.figure import Figure

if TYPE_CHECKING:
    import torch

NOT_MEASURED = Figure("CXAS's figures", 'not measured: run `pip install ".[cxas]"`')
BASELINE = "CXAS's forward pass in float32, the baseline"


def is_installed() -> bool:
    return importlib.util.find_spec("torchxrayvision") is not None


def random_network(save_to: Path | None = None) -> "torch.nn.Module":
    import torch
    from torchxrayvision.baseline_models.chestx_anatomy import UNetResNet50

    torch.manual_seed(0)
    network: torch.nn.Module = UNetResNet50(weights=False)
    if save_to:
        torch.save(network.state_dict(), save_to)
    return network.to(best_device())


def forward_seconds(network: "torch.nn.Module") -> float:
    """On all cores, or on the GPU. The first pass is not counted."""
    import torch

    film, seconds = torch.zeros(1, 1, INPUT_SIZE, INPUT_SIZE).uniform_(-1024, 1024), []
    use_true_float32()
    torch.set_num_threads(worker_count(None))
    with torch.inference_mode():
        for _ in range(4):
            started = time.perf_counter()
            # Reading one value waits for a GPU to finish.
            network(film.to(best_device()))[0, 0, 0, 0].item()
            seconds.append(time.perf_counter() - started)
    torch.set_num_threads(1)
    return statistics.median(seconds[1:])
