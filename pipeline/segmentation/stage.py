"""The `masks` stage, as the build sees it: its fingerprint, and the networks that workers ask."""

from collections import Counter

from pipeline.common.fingerprint import code_digest, digest, file_digest
from pipeline.common.memory import keep_freed_memory
from pipeline.common.resources import WEIGHTS
from pipeline.segmentation.backends import open_segmenter
from pipeline.segmentation.device import require_torch
from pipeline.segmentation.protocol import SCREEN, SEGMENTER, Lazy, OwnNetwork, Runner
from pipeline.segmentation.runners.choice import open_runner
from pipeline.segmentation.runners.probe import find_gpus
from pipeline.settings import SegmenterSettings

SCREEN_WEIGHTS = WEIGHTS / "screen.safetensors"
# The kinds of segmenter that need PyTorch, and the extra that installs all that each needs.
EXTRAS = {"checkpoint": "torch", "cxas": "cxas"}
# A GPU is kept busy by one batch that runs and one that fills.
BATCHES_FOR_EACH_GPU = 2
# Each film in flight takes a process, so this bounds the memory.
MOST_FILMS_FOR_EACH_WORKER = 8


def films_in_flight(workers: int, gpus: int, batch_size: int) -> int:
    """One for each worker, and enough more to fill the GPUs' batches."""
    waiting = BATCHES_FOR_EACH_GPU * batch_size * gpus
    return min(workers + waiting, MOST_FILMS_FOR_EACH_WORKER * workers)


class MaskStage:
    def __init__(self, settings: SegmenterSettings, one_film_at_a_time: bool = False) -> None:
        """A caller with `one_film_at_a_time` keeps PyTorch's threads as it has set them."""
        if settings.kind in EXTRAS:
            require_torch(f'segmenter.kind = "{settings.kind}"', EXTRAS[settings.kind])
        self.segmenter, self._settings = open_segmenter(settings), settings
        code = code_digest("segmentation/**/*.py", "imaging/*.py", "engine/workers/films.py")
        # The setting, and not what it comes to here: a new machine should not redo every film.
        self.fingerprint = digest(
            code, self.segmenter.fingerprint, file_digest(SCREEN_WEIGHTS), settings.precision
        )
        self._one_film_at_a_time = one_film_at_a_time
        self._gpus, self._runners = Lazy(find_gpus), Lazy(self._load)

    def runner(self, network: str) -> Runner:
        return self._runners()[network]

    def films_in_flight(self, workers: int) -> int:
        """For the GPUs that work, so it probes them."""
        return films_in_flight(workers, len(self._gpus().devices), self._settings.batch_size)

    @property
    def description(self) -> str | None:
        """The device and the arithmetic, such as "CPU, int8". None until a network has loaded."""
        if not self._runners.is_loaded:
            return None
        counts, runners = Counter(self._gpus().names), self._runners()
        devices = [name if count == 1 else f"{count} x {name}" for name, count in counts.items()]
        arithmetic = runners.get(SEGMENTER, runners[SCREEN]).arithmetic
        return f"{' and '.join(devices) or 'CPU'}, {arithmetic}"

    @property
    def notes(self) -> list[str]:
        """Why any GPU is not used, and the remedy. Empty until the GPUs have been probed."""
        return self._gpus().notes if self._gpus.is_loaded else []

    def _load(self) -> dict[str, Runner]:
        keep_freed_memory()
        networks = {SCREEN: OwnNetwork(SCREEN, SCREEN_WEIGHTS), **self.segmenter.networks()}
        gpus = self._gpus().devices
        uses_torch = gpus or not all(isinstance(each, OwnNetwork) for each in networks.values())
        if uses_torch and not self._one_film_at_a_time:
            import torch

            # Films run side by side, and a fixed thread count keeps the sums in one order.
            torch.set_num_threads(1)
        return {name: open_runner(each, gpus, self._settings) for name, each in networks.items()}
