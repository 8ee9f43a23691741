"""`python -m pipeline.speed.simulated_gpus`: how well the cores keep GPUs fed. It needs no GPU.

The queues and batches are the real ones. Cores and GPUs only sleep, for the times given.
"""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import numpy as np
import torch
import typer

from pipeline.segmentation.runners.gpu import GpuRunner
from pipeline.segmentation.stage import films_in_flight
from pipeline.settings import SegmenterSettings

# Cores and GPUs.
MACHINES = ((8, 1), (16, 1), (32, 1), (32, 2), (64, 1), (64, 4))
NETWORKS, FILMS_FOR_EACH_THREAD = 3, 10
# Everything sleeps this much longer, so that the simulation's own work hardly counts.
SLOW_MOTION = 25


class _SleepingNetwork(torch.nn.Module):
    def __init__(self, cards: list[threading.Lock], seconds: float, batches: list[int]) -> None:
        super().__init__()
        self._cards, self._seconds, self._batches = cards, seconds, batches
        self._copies = 0

    def __deepcopy__(self, memo: object) -> "_SleepingNetwork":
        """The runner makes a copy for each GPU in turn, and the networks on one GPU share it."""
        self._copies += 1
        return _SleepingNetwork([self._cards[self._copies - 1]], self._seconds, self._batches)

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        self._batches.append(int(batch.count_nonzero()))
        with self._cards[0]:
            time.sleep(self._seconds)
        return batch


def simulate(cores: int, gpus: int, threads: int, core_ms: float, gpu_ms: float) -> str:
    core_seconds, gpu_seconds = (ms * SLOW_MOTION / 1000 / NETWORKS for ms in (core_ms, gpu_ms))
    free_cores, cards = threading.Semaphore(cores), [threading.Lock() for _ in range(gpus)]
    batches: list[int] = []
    devices, size = [torch.device("cpu")] * gpus, SegmenterSettings().batch_size
    runners = [
        GpuRunner(_SleepingNetwork(cards, gpu_seconds, batches), devices, size, mixed=False)
        for _ in range(NETWORKS)
    ]

    def read_film(number: int) -> float:
        rng = np.random.default_rng(number)
        for runner in runners:
            with free_cores:
                time.sleep(core_seconds * rng.uniform(0.5, 1.5))
            runner(np.ones((1, 1, 1), np.float32))
        return time.perf_counter()

    with ThreadPoolExecutor(threads) as pool:
        finished = sorted(pool.map(read_film, range(FILMS_FOR_EACH_THREAD * threads)))
    # The first and the last films do not have the queues full.
    steady = finished[threads:-threads]
    rate = SLOW_MOTION * (len(steady) - 1) / (steady[-1] - steady[0])
    return f"| {cores} | {gpus} | {threads} | {np.mean(batches):.1f} | {rate:.0f} |"


def main(
    core_ms: Annotated[float, typer.Option(min=1, help="A film's work outside the networks.")] = 60,
    gpu_ms: Annotated[float, typer.Option(min=1, help="A batch in all three networks.")] = 30,
) -> None:
    typer.echo("| Cores | GPUs | Films in flight | Films in a batch | Films a second |")
    typer.echo("|---|---|---|---|---|")
    for cores, gpus in MACHINES:
        for threads in (cores, films_in_flight(cores, gpus, SegmenterSettings().batch_size)):
            typer.echo(simulate(cores, gpus, threads, core_ms, gpu_ms))


if __name__ == "__main__":
    typer.run(main)
