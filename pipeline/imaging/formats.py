"""Tells image files by their first bytes, since many have no extension or the wrong one."""

from typing import Literal

SIGNATURE_BYTES = 132
# Without a preamble, a DICOM starts with a tag of group 0002 or 0008.
BARE_DICOM_STARTS = (b"\x02\x00", b"\x08\x00", b"\x00\x08", b"DICM")


def file_format(start: bytes) -> Literal["dicom", "raster"] | None:
    if start[128:132] == b"DICM":
        return "dicom"
    if start.startswith((b"\xff\xd8\xff", b"\x89PNG")):
        return "raster"
    return "dicom" if start.startswith(BARE_DICOM_STARTS) else None
