"""Gathers the films of many threads into batches, and gives each batch to a free GPU."""

import copy
import threading
from collections import deque
from concurrent.futures import Future

import numpy as np
import torch

from pipeline.common.errors import CxrforgeError
from pipeline.imaging.arrays import Array
from pipeline.segmentation.device import use_true_float32


class Gpu:
    """One device, with its own copy of the network and the batch size that fits on it."""

    def __init__(
        self, network: torch.nn.Module, device: torch.device, batch_size: int, mixed: bool
    ) -> None:
        self.batch_size, self._device, self._mixed = batch_size, device, mixed
        self._network, self._has_weights = copy.deepcopy(network), False

    def run(self, inputs: list[Array]) -> list[Array]:
        outputs: list[Array] = []
        while len(outputs) < len(inputs):
            batch = self._run_if_it_fits(inputs[len(outputs) :][: self.batch_size])
            if batch is None:
                self._halve_the_batch()
            else:
                outputs += list(batch)
        return outputs

    def _run_if_it_fits(self, inputs: list[Array]) -> Array | None:
        # Kernels are chosen by shape, so a full batch keeps a film's result free of the timing.
        batch = np.zeros((self.batch_size, *inputs[0].shape), np.float32)
        batch[: len(inputs)] = inputs
        try:
            outputs = self._forward(batch, self._mixed)[: len(inputs)]
            overflowed = ~outputs.flatten(1).isfinite().all(dim=1)
            if self._mixed and overflowed.any():
                outputs[overflowed] = self._forward(batch, mixed=False)[: len(inputs)][overflowed]
            result: Array = outputs.contiguous().cpu().numpy()
        except RuntimeError as error:
            # cuDNN, cuBLAS and Metal report it as a plain error.
            said = any(words in str(error) for words in ("out of memory", "ALLOC_FAILED"))
            if said or isinstance(error, torch.OutOfMemoryError):
                return None
            raise
        return result

    def _forward(self, batch: Array, mixed: bool) -> torch.Tensor:
        device, layout = self._device, torch.channels_last
        # Here, since even the weights may not fit.
        if not self._has_weights:
            self._network.to(device, memory_format=layout)  # type: ignore[call-overload]
            self._has_weights = True
        if not mixed:
            use_true_float32()
        with torch.no_grad(), torch.autocast(device.type, torch.float16, enabled=mixed):
            outputs: torch.Tensor = self._network(
                torch.from_numpy(batch).to(device, memory_format=layout)
            )
        return outputs.float()

    def _halve_the_batch(self) -> None:
        if self.batch_size == 1:
            raise CxrforgeError(
                f"{self._device} has no memory for even one film. Stop the other programs on it, "
                "or leave it out of CUDA_VISIBLE_DEVICES. Finished work is kept."
            )
        self.batch_size //= 2
        torch.cuda.empty_cache()


class GpuRunner:
    """It has no thread of its own: a caller that finds a GPU free runs what has queued up."""

    def __init__(
        self, network: torch.nn.Module, devices: list[torch.device], batch_size: int, mixed: bool
    ) -> None:
        self.arithmetic = "float16" if mixed else "float32"
        self._free = deque(Gpu(network, device, batch_size, mixed) for device in devices)
        self._waiting: deque[tuple[Array, Future[Array]]] = deque()
        self._changed = threading.Condition()

    def __call__(self, inputs: Array) -> Array:
        own: Future[Array] = Future()
        with self._changed:
            self._waiting.append((inputs, own))
        while True:
            with self._changed:
                self._changed.wait_for(lambda: own.done() or (self._free and self._waiting))
                if own.done():
                    return own.result()
                gpu = self._free.popleft()
                count = min(gpu.batch_size, len(self._waiting))
                batch = [self._waiting.popleft() for _ in range(count)]
            self._run(gpu, batch)

    def _run(self, gpu: Gpu, batch: list[tuple[Array, Future[Array]]]) -> None:
        try:
            outputs = gpu.run([inputs for inputs, _ in batch])
            for (_, result), output in zip(batch, outputs, strict=True):
                result.set_result(output)
        # Whatever it is, the other films' threads must not wait for ever.
        except BaseException as error:
            for _, result in batch:
                result.set_exception(error)
        with self._changed:
            self._free.append(gpu)
            self._changed.notify_all()
