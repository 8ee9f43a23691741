"""MMXU's two JSON Lines shapes: the test split in one, and every other in the dev shape."""

import json
from pathlib import Path
from string import ascii_uppercase

from pipeline.common.errors import UsageError
from pipeline.release.exports import Format, Request
from pipeline.release.exports.images import ExportedImages
from pipeline.tables.schema import Row

CONTENT_TYPES = {
    **dict.fromkeys(("improved", "resolved"), "improved"),
    **dict.fromkeys(("worsened", "new"), "worsen"),
    **dict.fromkeys(("unchanged", "persistent", "absent"), "no change"),
}


def _write(request: Request, folder: Path) -> list[str]:
    release, images = request.release, ExportedImages(request)
    items = [item for item in release.items if (item["suite"], item["path"]) == ("mmxu", "plain")]
    if not items:
        raise UsageError(f"{release.folder} has no mmxu items. Use another format.")
    shapes: dict[str, list[Row]] = {"test": [], "dev": []}
    for item in items:
        name = "test" if item["split"] == "test" else "dev"
        prior, current = (images.placed(path, folder) for path in item["images"])
        entry = {
            "id": len(shapes[name]) + 1,
            "content_type": _content_type(item, release.manifest["rules"]["change"]["measures"]),
            "question": item["question"],
            "options": dict(zip(ascii_uppercase, item["options"], strict=False)),
            "answer": item["answer"][0],
            "cur_image_path": current,
            "prior_image_path": prior,
        }
        shapes[name].append(entry if name == "test" else entry | _dev_keys(item, prior))
    for name, entries in shapes.items():
        text = "".join(json.dumps(entry) + "\n" for entry in entries)
        (folder / f"MMXU-{name}.jsonl").write_text(text, encoding="utf-8")
    request.write_card(folder)
    counts = [
        f"{request.out}/MMXU-{name}.jsonl: {len(rows):,} items" for name, rows in shapes.items()
    ]
    return counts + images.notes()


def _content_type(item: Row, measures: dict[str, Row]) -> str:
    if item["change"] in CONTENT_TYPES:
        return CONTENT_TYPES[item["change"]]
    measure = measures[item["task"]]
    # An offset is signed, and it is its size that is better or worse.
    before, after = map(abs, json.loads(item["details"])["values"])
    is_worse = (after > before) == (measure["rise_exports_as"] == "worsen")
    return "worsen" if is_worse else "improved"


def _dev_keys(item: Row, prior: str) -> Row:
    details = json.loads(item["details"])

    def boxes(film: str) -> Row:
        box = details[f"{film}_box"]
        return {item["region"]: [round(edge) for edge in box]} if box else {}

    return {
        "prior_image_path": [prior],
        "related_region_name": item["region"] or "",
        "explanation": details["explanation"],
        "cur_report": details.get("current_report", ""),
        "cur_region_report": details.get("sentence", ""),
        "cur_image_bboxs": boxes("current"),
        "prior_report": details.get("prior_report", ""),
        "prior_image_bboxs": boxes("prior"),
    }


MMXU = Format("mmxu", _write)
