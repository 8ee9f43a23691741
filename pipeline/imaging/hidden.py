"""The pixels that a DICOM header says are no part of the picture: shuttered, or padding."""

import contextlib

import cv2
import numpy as np
import pydicom

from pipeline.imaging.arrays import Array, Mask
from pipeline.imaging.dicom_header import values_of

MALFORMED = (AttributeError, KeyError, TypeError, ValueError, OverflowError)


def shuttered(dataset: pydicom.Dataset, aspect: float) -> Mask | None:
    """What any of the shutters covers (PS3.3 C.7.6.11, C.7.6.15). `aspect` is a stored pixel's."""
    covered = None
    for shape in values_of(dataset, "ShutterShape"):
        with contextlib.suppress(*MALFORMED):
            shown = _opening(dataset, shape.upper(), aspect)
            # Machines that use no shutter often fill its tags with zeros.
            if shown.any() and not shown.all():
                covered = ~shown if covered is None else covered | ~shown
    return covered


def _opening(dataset: pydicom.Dataset, shape: str, aspect: float) -> Mask:
    """The standard counts rows and columns from 1, and gives the row first."""
    rows, columns = np.ogrid[1 : dataset.Rows + 1, 1 : dataset.Columns + 1]
    opening: Mask = np.zeros((dataset.Rows, dataset.Columns), bool)
    if shape == "RECTANGULAR":
        top, bottom = dataset.ShutterUpperHorizontalEdge, dataset.ShutterLowerHorizontalEdge
        left, right = dataset.ShutterLeftVerticalEdge, dataset.ShutterRightVerticalEdge
        opening = ((top <= rows) & (rows <= bottom)) & ((left <= columns) & (columns <= right))
    elif shape == "CIRCULAR":
        row, column = map(int, dataset.CenterOfCircularShutter)
        # The radius is in pixels along a row, so oblong pixels make it an ellipse.
        radius = int(dataset.RadiusOfCircularShutter)
        opening = (columns - column) ** 2 <= radius**2 - ((rows - row) * aspect) ** 2
    elif shape == "POLYGONAL":
        corners = np.array(dataset.VerticesOfThePolygonalShutter, np.int32).reshape(-1, 2)
        if len(corners) > 2:
            cv2.fillPoly(opening.view(np.uint8), [corners[:, ::-1] - 1], (1,))
    elif shape == "BITMAP":
        group = dataset.ShutterOverlayGroup
        top, left = (at - 1 for at in dataset[group, 0x0050].value)
        bits = dataset.overlay_array(group)[max(0, -top) :, max(0, -left) :]
        opening[:] = True
        under = opening[max(0, top) :, max(0, left) :][: bits.shape[0], : bits.shape[1]]
        under[:] = bits[: under.shape[0], : under.shape[1]] == 0
    return opening


def padding(dataset: pydicom.Dataset, stored: Array) -> Mask | None:
    """PS3.3 C.7.5.1.1.2. The values are stored ones, before any rescaling."""
    limits = []
    for keyword in ("PixelPaddingValue", "PixelPaddingRangeLimit"):
        with contextlib.suppress(*MALFORMED):
            value = dataset[keyword].value
            whole = int.from_bytes(value, "little") if isinstance(value, bytes) else int(value)
            # Writers mix up the signed and unsigned forms of the tag.
            bits = np.array(whole % 2**16, np.uint16)
            limits.append(int(bits.view(np.int16) if stored.dtype.kind == "i" else bits))
    if not limits or stored.ndim != 2:
        return None
    padded: Mask = (stored >= min(limits)) & (stored <= max(limits))
    return padded if padded.any() else None


def reaching_the_edge(mask: Mask) -> Mask:
    """Padding lies around a film. The same value inside it is only a saturated pixel."""
    framed = np.pad(mask, 1, constant_values=True).astype(np.uint8)
    cv2.floodFill(framed, None, (0, 0), (2,))
    outer: Mask = framed[1:-1, 1:-1] == 2
    return outer
