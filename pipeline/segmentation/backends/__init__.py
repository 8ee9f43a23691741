"""The sources of masks."""

from pipeline.common.errors import CxrforgeError
from pipeline.common.resources import WEIGHTS
from pipeline.segmentation.backends.checkpoint import Checkpoint, hub_folder
from pipeline.segmentation.backends.chexmask import CheXmask
from pipeline.segmentation.backends.cxas import Cxas
from pipeline.segmentation.backends.cxas_png import CxasPngFolder
from pipeline.segmentation.backends.landmarks import LandmarkNetworks
from pipeline.segmentation.protocol import Segmenter
from pipeline.settings import SegmenterSettings


def open_segmenter(settings: SegmenterSettings) -> Segmenter:
    path = settings.path
    if path is not None and not path.exists():
        raise CxrforgeError(f"{path} does not exist. Correct segmenter.path in the settings.")
    if settings.kind == "bundled":
        return LandmarkNetworks(WEIGHTS)
    if settings.kind == "cxas":
        return Cxas(path)
    if settings.kind == "checkpoint":
        return Checkpoint(path or hub_folder(settings.hub_name or ""), settings.structures)
    assert path is not None
    if settings.kind == "trained":
        return LandmarkNetworks(path)
    return CxasPngFolder(path) if settings.kind == "cxas_png" else CheXmask(path)
