"""One film, from its file to its findings, in this process and by the code that a build runs."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from pipeline.common.errors import ImageError
from pipeline.imaging.radiograph import read_radiograph
from pipeline.qc.rules import RuleBook
from pipeline.qc.stage import judge_images
from pipeline.segmentation.film_masks import segment_film
from pipeline.segmentation.stage import MaskStage
from pipeline.sources.files import without_extension
from pipeline.sources.images_table import image_row
from pipeline.sources.listing import Record
from pipeline.tables.schema import SCHEMAS, Row
from pipeline.tasks import all_tasks
from pipeline.tasks.stage import OBSTACLES, measure_image, unavailable_tasks


@dataclass(frozen=True)
class FilmMeasurer:
    stage: MaskStage
    # The segmenter's, for the message about a task that it cannot serve.
    kind: str
    max_pixels: int

    def rows(self, path: Path, view: str | None) -> dict[str, list[Row]]:
        """The film's images, masks, landmarks, measurements and obstacles. Raises ImageError."""
        if path.exists() and not path.is_file():
            raise ImageError("not_an_image", "it is a folder, a pipe or a device. Name a film.")
        name, film = without_extension(path.name), read_radiograph(path, self.max_pixels, True)
        facts = {"image_id": name, "width": film.width, "height": film.height} | vars(film.header)
        image = image_row(Record(name, str(path), stated_view=view), facts)
        drawn, masks = segment_film(
            name,
            film,
            self.stage.segmenter.drawing(name),
            lambda network, inputs: self.stage.runner(network)(inputs),
        )
        unavailable = self._unavailable()
        tasks = [task for task in all_tasks().values() if task.name not in unavailable]
        found = measure_image(image, drawn["masks"], tasks, masks, drawn["landmarks"])
        for error in found["errors"]:
            raise ImageError(error["code"], error["message"])
        joined = {table: drawn[table] + found[table] for table in ("landmarks", "measurements")}
        own = {"images": [image], "masks": drawn["masks"], "obstacles": found["obstacles"]}
        return own | joined

    def judged(self, rows: dict[str, list[Row]], rules: RuleBook) -> dict[str, pa.Table]:
        """The film's landmarks, measurements, qc and findings."""
        tables = {
            n: pa.Table.from_pylist(rows[n], SCHEMAS[n]) for n in ("landmarks", "measurements")
        }
        obstacles = pa.Table.from_pylist(rows["obstacles"], OBSTACLES)
        return tables | judge_images(
            rows["images"], tables["measurements"], obstacles, rules, self._unavailable()
        )

    def _unavailable(self) -> dict[str, str]:
        return unavailable_tasks(self.stage.segmenter.structures, self.kind)
