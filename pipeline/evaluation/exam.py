"""The questions that a run asks, from a release or from MMXU's published file."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path

import cv2
import numpy as np

from pipeline.common.errors import CxrforgeError, ImageError, UsageError
from pipeline.common.fingerprint import digest, stable_fraction
from pipeline.common.toml_files import suggestion
from pipeline.evaluation.groups import FILM_GROUPS, described_films
from pipeline.evaluation.options import Options
from pipeline.imaging.arrays import limit_size
from pipeline.imaging.drawing.picture import as_jpeg
from pipeline.imaging.radiograph import WORKING_SIZE, read_radiograph
from pipeline.release.published_mmxu import read_mmxu
from pipeline.release.rendering import FILM_QUALITY, shown_image
from pipeline.release.stored import StoredRelease, inside
from pipeline.settings import ImageSettings
from pipeline.tables.schema import Row

IMAGES_KEPT = 512
# Fixed, so that a stored run can still be resumed after items gain a column.
FINGERPRINTED = frozenset(
    {"item_id", "case_id", "patient_id", "image_id", "split", "suite", "task", "path", "stage"}
    | {"turn", "round", "variant", "question", "options", "answer", "answer_boxes", "images"}
    | {"tests", "chance", "basis", "region", "finding", "change", "slice", "tier"}
    | {"shown_width", "shown_height", "shown_scale"}
)


@dataclass(frozen=True)
class Exam:
    name: str
    items: list[Row]
    restricted: bool
    # From an item's path to a JPEG.
    image: Callable[[str], bytes]
    notes: list[str]
    # As the release's manifest holds them. A published file has none.
    rules: Row = field(default_factory=dict)

    @property
    def fingerprint(self) -> str:
        return digest([{k: item[k] for k in item.keys() & FINGERPRINTED} for item in self.items])


def open_exam(origin: Path, options: Options, needs_images: bool) -> Exam:
    if origin.is_file():
        return _published(origin, options, needs_images)
    release = StoredRelease(origin, options.source)
    release.check("items.parquet")
    films = described_films(release)
    items: list[Row] = [
        item
        | shown_size(item, release, options.image_size)
        | {by: films.get(item["image_id"], {}).get(by) for by in FILM_GROUPS}
        for item in _selected(release.items, options, origin)
    ]
    for path in sorted({path for item in items for path in item["images"]}) if needs_images else ():
        release.require(path)
    image = _sized(partial(shown_image, release), options.image_size)
    has_training = options.split is None and any(i["split"] == "train" for i in release.items)
    notes = ["Training items are left out. --split all includes them."] if has_training else []
    manifest = release.manifest
    return Exam(release.version, items, manifest["restricted"], image, notes, manifest["rules"])


def _sized(image: Callable[[str], bytes], size: int) -> Callable[[str], bytes]:
    def shrunk(path: str) -> bytes:
        pixels = cv2.imdecode(np.frombuffer(image(path), np.uint8), cv2.IMREAD_UNCHANGED)
        if pixels is None:
            raise CxrforgeError(f"{path} is damaged. Restore the release from a copy.")
        return as_jpeg(limit_size(pixels, size), FILM_QUALITY)

    return lru_cache(IMAGES_KEPT)(shrunk if size < WORKING_SIZE else image)


def shown_size(item: Row, release: StoredRelease, size: int = WORKING_SIZE) -> Row:
    """Boxes are asked for in the pixels that the model is sent."""
    if item["options"]:
        return {}
    film = release.films[item["images"][0]]
    scale = min(1, size / max(film["width"], film["height"]))
    sizes = {f"shown_{side}": round(film[side] * scale) for side in ("width", "height")}
    return sizes | {"shown_scale": scale}


def _selected(items: list[Row], options: Options, origin: Path) -> list[Row]:
    held = sorted({item["suite"] for item in items})
    for name in sorted(set(options.suites) - set(held)):
        raise UsageError(f"{origin} has no suite '{name}'. {suggestion(name, held)}")
    items = [
        {column: value for column, value in item.items() if column not in ("evidence", "details")}
        for item in items
        if item["suite"] in (options.suites or held) and _in_split(item, options.split)
    ]
    if not items:
        wanted = options.split or "test or validation"
        raise UsageError(f"{origin} has no {wanted} items. Give --split all.")
    cases = defaultdict(set)
    for item in items:
        cases[item["suite"], item["task"]].add(item["case_id"])
    order = partial(stable_fraction, options.seed)
    kept = {case for ids in cases.values() for case in sorted(ids, key=order)[: options.limit]}
    return [item for item in items if item["case_id"] in kept]


def _in_split(item: Row, split: str | None) -> bool:
    return bool(split in ("all", item["split"]) if split else item["split"] != "train")


def _published(path: Path, options: Options, needs_images: bool) -> Exam:
    items, source, notes = read_mmxu(path), options.source, []
    if needs_images and source is None:
        raise UsageError(f"{path} holds no images. Give --source the folder of MIMIC-CXR-JPG.")

    def locate(name: str) -> Path:
        """`source` may be MIMIC's root, or its `files` folder."""
        assert source is not None
        return inside(source, name if (source / "files").is_dir() else name.removeprefix("files/"))

    def image(name: str) -> bytes:
        try:
            film = read_radiograph(locate(name), ImageSettings().max_pixels)
        except ImageError as error:
            raise CxrforgeError(f"{locate(name)}: {error}") from None
        return as_jpeg((film.pixels * 255).round().astype(np.uint8), FILM_QUALITY)

    if needs_images:
        whole = [item for item in items if all(locate(name).is_file() for name in item["images"])]
        if not whole:
            raise CxrforgeError(
                f"{locate(items[0]['images'][0])} is missing, as are the rest. Check --source."
            )
        if len(whole) < len(items):
            notes.append(
                f"{len(items) - len(whole):,} are left out: their images are not in {source}."
            )
        items = whole
    return Exam(
        path.name, _selected(items, options, path), True, _sized(image, options.image_size), notes
    )
