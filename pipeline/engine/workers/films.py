"""What a worker can do for a film. It remembers the last one, so stages share one decoding."""

import stat
from functools import lru_cache
from pathlib import Path

from pipeline.common.errors import ImageError
from pipeline.common.fingerprint import file_digest
from pipeline.imaging.arrays import Mask
from pipeline.imaging.radiograph import Radiograph, read_radiograph, unreadable
from pipeline.segmentation.film_masks import segment_film
from pipeline.segmentation.protocol import Draw, Networks
from pipeline.tables.schema import Row
from pipeline.tasks import all_tasks
from pipeline.tasks.own import use_own_tasks
from pipeline.tasks.stage import measure_image

Rows = dict[str, list[Row]]
# Its path, its checksum, and the pixel limit.
FilmFile = tuple[str, str, int]


class FilmJobs:
    def __init__(self, networks: Networks) -> None:
        self._networks = networks
        self._mask_rows: list[Row] = []
        self._masks: dict[str, Mask] = {}

    def checksum(self, path: str) -> Rows:
        try:
            if not stat.S_ISREG(Path(path).stat().st_mode):
                raise ImageError("not_an_image", "it is a pipe or a device. Move it away.")
            return {"files": [{"sha256": file_digest(Path(path))}]}
        except OSError as error:
            raise unreadable(error) from None

    def describe(self, image_id: str, file: FilmFile) -> Rows:
        film = _film(file)
        facts = {"image_id": image_id, "width": film.width, "height": film.height}
        digests = {"sha256": file[1], "pixel_digest": film.pixel_digest}
        return {"images": [facts | vars(film.header) | digests]}

    def segment(self, image_id: str, file: FilmFile, draw: Draw) -> Rows:
        rows, self._masks = segment_film(image_id, _film(file), draw, self._networks)
        self._mask_rows = rows["masks"]
        return rows

    def measure(
        self,
        image: Row,
        masks: list[Row],
        marks: list[Row],
        tasks: list[str],
        tasks_dir: str | None = None,
        corrections: dict[str, Row] | None = None,
    ) -> Rows:
        if tasks_dir:
            use_own_tasks(tasks_dir)
        is_last = list(map(_outline, masks)) == list(map(_outline, self._mask_rows))
        chosen = [all_tasks()[name] for name in tasks]
        decoded = self._masks if is_last else None
        return measure_image(image, masks, chosen, decoded, marks, corrections)


@lru_cache(maxsize=1)
def _film(file: FilmFile) -> Radiograph:
    path, _, max_pixels = file
    return read_radiograph(Path(path), max_pixels, to_measure=True)


def _outline(mask: Row) -> list[object]:
    return [mask[column] for column in ("structure", "height", "width", "counts")]
