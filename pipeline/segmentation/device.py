"""Where the networks run."""

import contextlib
import threading

import torch

from pipeline.imaging.arrays import Array

# Metal's command queue is not safe to share between threads.
_MPS_LOCK = threading.Lock()


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    if torch.backends.mps.is_available():
        return torch.device("mps")
    return torch.device("cpu")


class Runner:
    """Runs a network on one input at a time, from any thread."""

    def __init__(self, network: torch.nn.Module) -> None:
        self._device = best_device()
        # Shards run side by side, and a fixed thread count keeps the sums in one order.
        torch.set_num_threads(1)
        self._network = network.to(self._device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]

    def __call__(self, inputs: Array) -> Array:
        turn = _MPS_LOCK if self._device.type == "mps" else contextlib.nullcontext()
        with turn, torch.inference_mode():
            batch = torch.from_numpy(inputs)[None]
            outputs = self._network(batch.to(self._device, memory_format=torch.channels_last))
            result: Array = outputs[0].contiguous().cpu().numpy()
            return result
