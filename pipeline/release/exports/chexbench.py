"""The cxrbench suite as CheXbench's `data.json`."""

import json
from collections import defaultdict
from pathlib import Path

from pipeline.common.errors import UsageError
from pipeline.imaging.boxes import area
from pipeline.release.exports import Format, Request
from pipeline.release.exports.images import ExportedImages
from pipeline.tables.schema import Row

# The last two have no key in CheXbench's scripts.
TASK_KEYS = {
    "view_classification": "View Classification",
    "single_disease": "Single Disease Identification",
    "multi_disease": "Multiple Disease Identification",
    "closed_vqa": "Visual Question Answering",
    "image_text_matching": "Fine-Grained Reasoning",
    "abnormality_grounding": "Phrase Grounding",
    "view_matching": "View Matching",
    "grounded_diagnosis": "Grounded Diagnosis",
}
# CheXbench's scorer needs a box, so findings that are absent go under a key of their own.
ABSENT_KEY = "Absent Phrase Grounding"
OPTION_SLOTS, BOX_SCALE = 4, 100
GROUNDING = (
    "Locate any {} on this chest radiograph, on a scale of 0 to 100 each way, or answer 'none'."
)


def _write(request: Request, folder: Path) -> list[str]:
    release, images = request.release, ExportedImages(request)
    tasks = defaultdict(list)
    for item in release.items:
        if item["suite"] == "cxrbench":
            paths = [str(request.out / images.linked(p, folder, "images")) for p in item["images"]]
            entry = {
                "data_source": release.manifest["source"]["name"],
                "image_path": paths[0] if len(paths) == 1 else paths,
            }
            entry |= (
                _choice(item)
                if item["options"]
                else _grounding(item, release.films[item["images"][0]])
            )
            key = (
                TASK_KEYS.get(item["task"], item["task"])
                if item["options"] or item["answer_boxes"]
                else ABSENT_KEY
            )
            tasks[key].append(
                entry | {column: item[column] for column in ("slice", "split", "item_id")}
            )
    if not tasks:
        raise UsageError(f"{release.folder} has no cxrbench items. Use another format.")
    (folder / "data.json").write_text(json.dumps(tasks, indent=2) + "\n", encoding="utf-8")
    request.write_card(folder)
    counts = [f"{key}: {len(entries):,} items" for key, entries in tasks.items()]
    return [str(request.out / "data.json"), *counts, *images.notes()]


def _choice(item: Row) -> Row:
    padded = item["options"] + [None] * OPTION_SLOTS
    options = {f"option_{at}": padded[at] for at in range(OPTION_SLOTS)}
    return {"question": item["question"], **options, "answer": ord(item["answer"][0]) - ord("A")}


def _grounding(item: Row, film: Row) -> Row:
    """The largest box comes first, since the scorer reads only one."""
    boxes = sorted(item["answer_boxes"], key=area, reverse=True)
    sizes = [film["width"], film["height"]] * 2
    scaled = [
        [round(BOX_SCALE * edge / size) for edge, size in zip(box, sizes, strict=True)]
        for box in boxes
    ]
    drawn = "".join("<box>({},{}),({},{})</box>".format(*box) for box in scaled)
    answer = f"<ref>{item['finding']}</ref>{drawn}" if boxes else "none"
    return {"question": GROUNDING.format(item["finding"]), "answer": answer}


CHEXBENCH = Format("chexbench", _write)
