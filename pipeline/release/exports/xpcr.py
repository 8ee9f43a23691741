"""The xpcr suite as `images/<modality>/` and `annotations/{train,val,test}.json`."""

import json
from collections import defaultdict
from pathlib import Path
from string import ascii_uppercase

from pipeline.common.errors import UsageError
from pipeline.release.exports import Format, Request
from pipeline.release.exports.images import ExportedImages, plain_name
from pipeline.tables.schema import Row

FILES = {"train": "train", "validation": "val", "test": "test"}
RADIOGRAPH = "CXR"


def _write(request: Request, folder: Path) -> list[str]:
    release, images = request.release, ExportedImages(request)
    cases = defaultdict(list)
    for item in sorted(release.items, key=lambda item: item["turn"]):
        if item["suite"] == "xpcr":
            cases[item["case_id"]].append(item)
    if not cases:
        raise UsageError(f"{release.folder} has no xpcr items. Use another format.")
    splits: dict[str, list[Row]] = {name: [] for name in FILES}
    for case_id, turns in sorted(cases.items()):
        first = turns[0]
        shown = {
            path: plain_name(release.films[path]["modality"] or RADIOGRAPH)
            for path in first["images"]
        }
        splits[first["split"]].append(
            {
                "id": case_id,
                "patient_id": first["patient_id"],
                "task": first["task"],
                "modalities": list(shown.values()),
                "images": [
                    images.linked(path, folder, f"images/{kind}") for path, kind in shown.items()
                ],
                "questions": list(map(_question, turns)),
            }
        )
    (folder / "annotations").mkdir()
    for split, entries in splits.items():
        path = folder / "annotations" / f"{FILES[split]}.json"
        path.write_text(json.dumps(entries, indent=2) + "\n", encoding="utf-8")
    request.write_card(folder)
    counts = ", ".join(f"{FILES[split]} {len(entries):,}" for split, entries in splits.items())
    return [f"{request.out}: cases in {counts}", *images.notes()]


def _question(item: Row) -> Row:
    return {
        "id": item["item_id"],
        "stage": item["stage"] and int(item["stage"]),
        "type": item["variant"],
        "tier": item["tier"],
        "question": item["question"],
        "options": dict(zip(ascii_uppercase, item["options"], strict=False)),
        "answer": item["answer"][0],
    }


XPCR = Format("xpcr", _write)
