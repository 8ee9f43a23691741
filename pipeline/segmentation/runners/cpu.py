"""One film at a time on each calling thread: in bfloat16 where that is native and agrees."""

import contextlib
import copy
import threading

import torch

from pipeline.imaging.arrays import Array
from pipeline.segmentation.device import cpu_has_bfloat16
from pipeline.segmentation.runners.folding import with_batch_norm_folded
from pipeline.segmentation.runners.packing import with_weights_packed

# Root mean square error, as a share of the output's own. Rounding alone gives far less.
MOST_DISAGREEMENT = {torch.float32: 1e-4, torch.bfloat16: 0.1}
TRIAL_SIDE = 128


class CpuRunner:
    def __init__(self, network: torch.nn.Module, fast: bool) -> None:
        self._network, self._kind = _channels_last(network), torch.float32
        self._untried, self._lock = fast, threading.Lock()

    @property
    def arithmetic(self) -> str:
        return str(self._kind).removeprefix("torch.")

    def __call__(self, inputs: Array) -> Array:
        with self._lock:
            if self._untried:
                self._choose_the_fastest(inputs.shape)
                self._untried = False
        outputs = _run(self._network, self._kind, torch.from_numpy(inputs))
        result: Array = outputs.numpy()
        return result

    def _choose_the_fastest(self, shape: tuple[int, ...]) -> None:
        """Judged on fixed noise, so that the choice cannot depend on which film came first."""
        exact, seeded = self._network, torch.Generator().manual_seed(0)
        trial = torch.randn(shape[0], TRIAL_SIDE, TRIAL_SIDE, generator=seeded)
        try:
            expected = _run(exact, torch.float32, trial)
        # Some encoders take one size only, and each says so in its own way.
        except Exception:
            trial = torch.randn(shape, generator=seeded)
            expected = _run(exact, torch.float32, trial)

        def adopt_if_it_agrees(network: torch.nn.Module, kind: torch.dtype) -> None:
            # An operator may be missing from this build of PyTorch, or from this processor.
            with contextlib.suppress(RuntimeError, AttributeError):
                error = (_run(network, kind, trial) - expected).norm()
                if error <= MOST_DISAGREEMENT[kind] * expected.norm():
                    self._network, self._kind = network, kind

        folded = with_batch_norm_folded(exact, trial[None])
        adopt_if_it_agrees(_channels_last(folded), torch.float32)
        if cpu_has_bfloat16():
            adopt_if_it_agrees(copy.deepcopy(self._network).bfloat16(), torch.bfloat16)
        adopt_if_it_agrees(with_weights_packed(self._network), self._kind)


def _channels_last(network: torch.nn.Module) -> torch.nn.Module:
    return network.to(memory_format=torch.channels_last)


def _run(network: torch.nn.Module, kind: torch.dtype, inputs: torch.Tensor) -> torch.Tensor:
    with torch.inference_mode():
        outputs: torch.Tensor = network(inputs[None].to(kind, memory_format=torch.channels_last))
        return outputs.contiguous()[0].float()
