"""The `masks` stage, as the build sees it: its fingerprint, and the networks that workers ask."""

from pipeline.common.fingerprint import code_digest, digest, file_digest
from pipeline.common.resources import WEIGHTS
from pipeline.segmentation.backends import open_segmenter
from pipeline.segmentation.protocol import SCREEN, Lazy, Runner
from pipeline.settings import SegmenterSettings

SCREEN_WEIGHTS = WEIGHTS / "screen.safetensors"


class MaskStage:
    def __init__(self, settings: SegmenterSettings) -> None:
        self.segmenter, self._settings = open_segmenter(settings), settings
        code = code_digest("segmentation/**/*.py", "imaging/*.py", "engine/workers/films.py")
        # The setting, and not what it comes to here: a new machine should not redo every film.
        self.fingerprint = digest(
            code, self.segmenter.fingerprint, file_digest(SCREEN_WEIGHTS), settings.precision
        )
        self._runners = Lazy(self._load)

    def runner(self, network: str) -> Runner:
        return self._runners()[network]

    def _load(self) -> dict[str, Runner]:
        # torch takes seconds to import, which a rebuild with no new image should not pay.
        from pipeline.segmentation.runners import open_runner
        from pipeline.segmentation.screen import load_screen

        networks = {SCREEN: load_screen(SCREEN_WEIGHTS), **self.segmenter.networks()}
        return {name: open_runner(network, self._settings) for name, network in networks.items()}
