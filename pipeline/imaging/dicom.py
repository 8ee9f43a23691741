"""DICOM pixels, through the standard's grey-level steps in a fixed order."""

import io
import warnings

import numpy as np
import pydicom
from pydicom import uid
from pydicom.encaps import generate_frames
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut, apply_windowing

from pipeline.common.errors import NOT_A_FILM, ImageError
from pipeline.imaging.arrays import Array, Mask
from pipeline.imaging.decoded import Header, check_size, luminance
from pipeline.imaging.dicom_header import object_kind, read_header, stored_aspect
from pipeline.imaging.hidden import padding, reaching_the_edge, shuttered
from pipeline.imaging.orientation import upright

# Hospital files break the standard in many small ways that do not touch the pixels.
warnings.filterwarnings("ignore", module="pydicom")

END_OF_IMAGE = b"\xff\xd9"
# A window that flattens more of the film than this was written for other pixel values.
MAX_CLIPPED_SHARE = 0.85
X_RAY_MODALITIES = ("CR", "DX")
# All that windowing needs. Given a negative rescale slope too, pydicom would invert its result.
WINDOW_TAGS = ("PhotometricInterpretation", "BitsStored", "PixelRepresentation", "VOILUTFunction")
INCOMPLETE = "its pixel data is missing or cut short. Download it again."


def decode_dicom(file: io.BytesIO, max_pixels: int) -> tuple[Array, Header]:
    try:
        dataset = pydicom.dcmread(file, force=True)
        _require_a_picture(dataset)
        pixels, steps = _displayed(dataset, _stored_values(dataset, max_pixels))
        header = read_header(dataset, ", ".join(steps))
    except (ImageError, MemoryError):
        raise
    # pydicom and its codecs raise nearly every built-in type on a damaged file.
    except Exception as error:
        cause = " ".join(str(error).split())
        if "less than expected" in cause or isinstance(error, EOFError):
            raise ImageError("truncated", INCOMPLETE) from None
        raise ImageError("undecodable", f"it does not decode ({cause}). Export it again.") from None
    return upright(pixels, header.orientation), header


def _require_a_picture(dataset: pydicom.Dataset) -> None:
    """A PACS export also holds reports, presentation states, cine loops and the like."""
    kind, modality = object_kind(dataset), dataset.get("Modality")
    is_other_modality = modality and modality not in X_RAY_MODALITIES
    if kind and "Image Storage" not in kind:
        raise ImageError(NOT_A_FILM, kind.replace(" Storage", ""))
    if is_other_modality and not kind and "Rows" not in dataset:
        raise ImageError(NOT_A_FILM, f"private {modality} object")
    if is_other_modality and int(dataset.get("NumberOfFrames") or 1) > 1:
        raise ImageError(NOT_A_FILM, f"{modality} of several frames")


def _stored_values(dataset: pydicom.FileDataset, max_pixels: int) -> Array:
    if not dataset.get("PixelData"):
        raise ImageError("no_pixels", INCOMPLETE)
    check_size(dataset.Columns, dataset.Rows, max_pixels)
    if int(dataset.get("NumberOfFrames") or 1) > 1:
        raise ImageError("multi_frame", "it holds several frames. Export the one film by itself.")
    if "TransferSyntaxUID" not in dataset.file_meta:
        _, little_endian = dataset.original_encoding
        dataset.file_meta.TransferSyntaxUID = (
            uid.ExplicitVRLittleEndian if little_endian else uid.ExplicitVRBigEndian
        )
    syntax = dataset.file_meta.TransferSyntaxUID
    _require_decoder(syntax)
    if syntax.is_compressed and syntax != uid.RLELossless:
        # Some codecs fill in a stream that ends early, without a word.
        frame = next(generate_frames(dataset.PixelData, number_of_frames=1))
        if not frame.rstrip(b"\x00\xff").endswith(END_OF_IMAGE):
            raise ImageError("truncated", INCOMPLETE)
    return dataset.pixel_array


def _require_decoder(syntax: uid.UID) -> None:
    try:
        decoder = get_decoder(syntax)
    except NotImplementedError:
        remedy = "Convert it to an uncompressed syntax, for example with `gdcmconv --raw`."
    else:
        if decoder.is_available:
            return
        remedy = "Run `pip install pylibjpeg pylibjpeg-libjpeg pylibjpeg-openjpeg`."
    message = f"there is no decoder for its transfer syntax, {syntax.name} ({syntax}). {remedy}"
    raise ImageError("no_decoder", message, retry=True)


def _displayed(dataset: pydicom.Dataset, stored: Array) -> tuple[Array, list[str]]:
    """Padding and shutters become black, like the shadow of a collimator."""
    padded, covered = padding(dataset, stored), shuttered(dataset, stored_aspect(dataset))
    masks = {"padding": padded, "shutter": covered}
    hidden = {name: mask for name, mask in masks.items() if mask is not None}
    shown = ~np.logical_or.reduce(list(hidden.values())) if hidden else None
    if shown is None or not shown.any():
        return _grey_levels(dataset, stored, None)
    pixels, steps = _grey_levels(dataset, stored, shown)
    inside = pixels[shown]
    darkest = inside.min()
    pixels = pixels.clip(darkest, inside.max())
    for name, mask in hidden.items():
        pixels[reaching_the_edge(mask) if name == "padding" else mask] = darkest
    return pixels, [*steps, *hidden]


def _grey_levels(
    dataset: pydicom.Dataset, stored: Array, shown: Mask | None
) -> tuple[Array, list[str]]:
    photometric = dataset.get("PhotometricInterpretation")
    if photometric == "PALETTE COLOR":
        stored = apply_color_lut(stored, dataset)
    if stored.ndim == 3:
        return luminance(stored), ["luminance"]
    steps = []
    if dataset.get("ModalityLUTSequence"):
        stored = apply_modality_lut(stored, dataset)
        steps.append("modality table")
    elif dataset.get("RescaleSlope"):
        stored = stored * np.float32(dataset.RescaleSlope) + (dataset.get("RescaleIntercept") or 0)
        steps.append("rescale")
    pixels, choice = _values_of_interest(dataset, stored, shown)
    steps.append(choice)
    # Both tags describe the same inversion, so it is applied once.
    if photometric == "MONOCHROME1" or dataset.get("PresentationLUTShape") == "INVERSE":
        return -pixels.astype(np.float32), [*steps, "inverted"]
    return pixels, steps


def _values_of_interest(
    dataset: pydicom.Dataset, values: Array, within: Mask | None
) -> tuple[Array, str]:
    if dataset.get("VOILUTSequence"):
        shown, choice = _looked_up(dataset, values), "VOI table"
    elif dataset.get("WindowWidth") and dataset.get("WindowCenter") is not None:
        try:
            shown, choice = _windowed(dataset, values), "first window"
        except (ValueError, TypeError):
            return values, "range (the window is invalid)"
    else:
        return values, "range"
    if _clipped_share(shown, within) > max(MAX_CLIPPED_SHARE, _clipped_share(values, within)):
        return values, f"range (the {choice} hides the film)"
    return shown, choice


def _windowed(dataset: pydicom.Dataset, values: Array) -> Array:
    window = pydicom.Dataset()
    for keyword in (*WINDOW_TAGS, "WindowCenter", "WindowWidth"):
        if keyword in dataset:
            window.add(dataset[keyword])
    return apply_windowing(values, window, index=0)


def _looked_up(dataset: pydicom.Dataset, values: Array) -> Array:
    """pydicom's own lookup wraps indices around when a long table has 8-bit entries."""
    item = dataset.VOILUTSequence[0]
    count, first_value, _ = item.LUTDescriptor
    table = item.LUTData
    if isinstance(table, bytes):
        byte_order = ">" if dataset.original_encoding[1] is False else "<"
        table = np.frombuffer(table, "u1" if len(table) == count else f"{byte_order}u2")
    positions = np.rint(values.astype(np.float32) - first_value).astype(np.intp)
    shown: Array = np.take(np.asarray(table), positions, mode="clip")
    return shown


def _clipped_share(values: Array, within: Mask | None) -> float:
    sample = values[::4, ::4] if within is None else values[within][::7]
    return float(np.mean((sample == sample.min()) | (sample == sample.max())))
