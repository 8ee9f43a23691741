"""Tab-separated files for VLMEvalKit's `$LMUData`, with the single-turn choice items."""

import base64
import csv
import re
from pathlib import Path
from string import ascii_uppercase

from pipeline.common.spreadsheets import as_text
from pipeline.release.exports import Format, Request
from pipeline.release.exports.images import ExportedImages, single_turn_choices
from pipeline.tables.schema import Row

# pandas, which the kit reads with, would take these for missing cells.
READ_AS_MISSING = re.compile(r"None|N/?A|NULL|null|n/a|nan|NaN|#N/?A|<NA>")


def _write(request: Request, folder: Path) -> list[str]:
    release, images = request.release, ExportedImages(request)
    # The kit caches decoded images by the file's name, so each release needs its own.
    content = release.manifest["fingerprints"]["content"][:6]
    version = f"{release.version.replace('.', '_')}_{content}"
    suites = single_turn_choices(release, lambda item: f"cxrforge_{item['suite']}_{version}")
    for name, items in suites.items():
        letters = ascii_uppercase[: max(len(item["options"]) for item in items)]
        columns = ["index", "question", *letters, "answer", "category", "split", "item_id"]
        columns += ["image", "image_path"] if request.with_source_images else ["image_path"]
        with (folder / f"{name}.tsv").open("w", encoding="utf-8", newline="") as file:
            table = csv.DictWriter(file, columns, delimiter="\t", lineterminator="\n")
            table.writeheader()
            for index, item in enumerate(items):
                table.writerow(_row(index, item) | _image_cells(item, images, request, folder))
    request.write_card(folder)
    return [
        *(f"{name}: {len(items):,} items" for name, items in sorted(suites.items())),
        f"Run VLMEvalKit with LMUData={request.out} and --data {' '.join(sorted(suites))}",
        *images.notes(),
    ]


def _row(index: int, item: Row) -> Row:
    options = [
        f"{text}." if READ_AS_MISSING.fullmatch(text) else as_text(text) for text in item["options"]
    ]
    return dict(zip(ascii_uppercase, options, strict=False)) | {
        "index": index,
        "question": as_text(item["question"]),
        "answer": item["answer"][0],
        "category": item["task"],
        "split": item["split"],
        "item_id": item["item_id"],
    }


def _image_cells(item: Row, images: ExportedImages, request: Request, folder: Path) -> Row:
    paths = item["images"]
    if request.with_source_images:
        encoded = [base64.b64encode(images.content(path)).decode() for path in paths]
        return {"image": _cell(encoded), "image_path": _cell(list(map(images.name, paths)))}
    places = []
    for path in paths:
        if images.is_copied(path):
            images.copy(path, folder / "rendered" / images.name(path))
            places.append(request.out / "rendered" / images.name(path))
        else:
            places.append(images.in_place(path))
    return {"image_path": _cell(list(map(str, places)))}


def _cell(values: list[str]) -> str:
    """The kit evaluates a list as Python, and `repr` keeps any file name a plain string."""
    return values[0] if len(values) == 1 else repr(values)


VLMEVALKIT = Format("vlmevalkit", _write)
