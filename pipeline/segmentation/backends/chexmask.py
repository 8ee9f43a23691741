"""A CheXmask CSV. The files run to gigabytes, so rows are indexed and read when needed."""

import codecs
import csv
import gzip
import hashlib
import io
import shutil
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from pipeline.common.errors import CxrforgeError, ImageError
from pipeline.imaging.arrays import Mask
from pipeline.imaging.radiograph import Radiograph
from pipeline.segmentation.backends.stored import MaskIndex, stored_region
from pipeline.segmentation.protocol import Draw, Drawn, Grid, Networks, Region
from pipeline.sources.csv_table import DELIMITERS, column_name

STRUCTURES = ("right_lung", "left_lung", "heart")
ID_COLUMNS = ("dicom_id", "path", "image_id", "image_index")
MAX_MASK_PIXELS = 200_000_000
# One run-length cell can be longer than the csv module allows by default.
csv.field_size_limit(2**31 - 1)


class Place(NamedTuple):
    offset: int
    length: int
    checksum: str


@dataclass(frozen=True)
class RunsDrawing:
    row: dict[str, str]
    table: str

    def __call__(self, film: Radiograph, grid: Grid, networks: Networks) -> Drawn:
        row = self.row
        try:
            height = int(float(row.get("height") or film.height))
            width = int(float(row.get("width") or film.width))
            masks = {name: decode_runs(row[name], height, width) for name in STRUCTURES}
            # CheXmask's own estimate of its Dice.
            quality = float(row["dice_rca_mean"]) if row.get("dice_rca_mean") else None
        except (ValueError, KeyError, OverflowError) as error:
            message = f"its row in {self.table} is damaged ({error}). Download the table again."
            raise ImageError("bad_mask", message) from None
        regions = {
            name: Region(stored_region(mask, film, grid, self.table).mask, confidence=quality)
            for name, mask in masks.items()
        }
        return Drawn(regions)


class CheXmask:
    structures = STRUCTURES
    fingerprint = "chexmask"

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._places: MaskIndex[Place] = MaskIndex()
        try:
            self._file = _seekable(path)
        except (OSError, EOFError) as error:
            raise CxrforgeError(
                f"{path} cannot be read ({error}). Name a whole CheXmask CSV."
            ) from None
        records = _records(self._file)
        id_column = self._read_header(records)
        for offset, record in records:
            place = Place(offset, len(record), hashlib.sha256(record).hexdigest()[:20])
            if name := self._cells(record).get(id_column):
                self._places.add(name, place)

    def stored_version(self, image_id: str) -> str:
        place = self._places.find(image_id)
        return place.checksum if place else ""

    def drawing(self, image_id: str) -> Draw:
        place = self._places.find(image_id)
        if place is None:
            raise ImageError(
                "no_masks", f"{self._path} has no row for it. List it in images.exclude."
            )
        with self._lock:
            self._file.seek(place.offset)
            row = self._cells(self._file.read(place.length))
        return RunsDrawing(row, str(self._path))

    def networks(self) -> dict[str, Any]:
        return {}

    def _read_header(self, records: Iterator[tuple[int, bytes]]) -> str:
        for _, (_, record) in zip(range(30), records, strict=False):
            line = record.decode("utf-8-sig", errors="replace")
            self._delimiter = max(DELIMITERS, key=line.count)
            self._columns = [column_name(cell) for cell in line.split(self._delimiter)]
            ids = [name for name in ID_COLUMNS if name in self._columns]
            if ids and set(self.structures) <= set(self._columns):
                return ids[0]
        raise CxrforgeError(
            f"{self._path} has no header with an image id, Left Lung, Right Lung and Heart. "
            "Name a CSV from CheXmask's OriginalResolution folder."
        )

    def _cells(self, record: bytes) -> dict[str, str]:
        text = io.StringIO(record.decode(errors="replace"), newline=None)
        cells = next(csv.reader(text, delimiter=self._delimiter, skipinitialspace=True), [])
        return {name: cell.strip() for name, cell in zip(self._columns, cells, strict=False)}


def decode_runs(text: str, height: int, width: int) -> Mask:
    """Pairs of start and length; starts count from 1, along the rows."""
    numbers = np.array(text.split(), dtype=np.int64)
    if len(numbers) % 2 or min(height, width) < 1 or height * width > MAX_MASK_PIXELS:
        raise ValueError("its runs or its size are incomplete")
    flat = np.zeros(height * width, bool)
    for start, length in numbers.reshape(-1, 2).tolist():
        if start < 1 or length < 0 or start - 1 + length > flat.size:
            raise ValueError(f"a run lies outside {width} x {height} pixels")
        flat[start - 1 : start - 1 + length] = True
    return flat.reshape(height, width)


def _seekable(path: Path) -> IO[bytes]:
    """Stays open for the whole build. Zipped and UTF-16 files are unpacked to a temporary one."""
    file = path.open("rb")
    start = file.peek(2)[:2]
    if start not in (b"\x1f\x8b", codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return file
    unpacked = tempfile.TemporaryFile()  # noqa: SIM115
    with file:
        if start == b"\x1f\x8b":
            shutil.copyfileobj(gzip.GzipFile(fileobj=file), unpacked)
        else:
            unpacked.writelines(
                line.encode() for line in io.TextIOWrapper(file, "utf-16", "replace")
            )
    unpacked.seek(0)
    return unpacked


def _records(file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """Each row with its offset. A row goes on while a quotation is open, as in `Landmarks`."""
    offset, quotes, lines = 0, 0, []
    for line in file:
        lines.append(line)
        quotes += line.count(b'"')
        if quotes % 2 == 0:
            record = b"".join(lines)
            yield offset, record
            offset, lines = offset + len(record), []
