"""Every item as a line of JSON, with its images beside it."""

import json
from pathlib import Path

from pipeline.release.exports import Format, Request
from pipeline.release.exports.images import ExportedImages


def _write(request: Request, folder: Path) -> list[str]:
    release, images = request.release, ExportedImages(request)
    with (folder / "items.jsonl").open("w", encoding="utf-8", newline="\n") as file:
        for item in release.items:
            parts = {
                "images": [images.placed(path, folder) for path in item["images"]],
                "evidence": json.loads(item["evidence"]),
            }
            file.write(json.dumps(item | parts) + "\n")
    request.write_card(folder)
    return [f"{request.out / 'items.jsonl'}: {len(release.items):,} items", *images.notes()]


JSONL = Format("jsonl", _write)
